"""Torch's devices, generators and state, in the forms that an agent can own and save."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from skillgeo.arrays import StateDict
from skillgeo.errors import UserError


def find_device(name: str) -> torch.device:
    """The device that `name` stands for: cpu, cuda or cuda:N."""
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    full = "cuda:0" if name == "cuda" else name
    if full not in usable:
        raise UserError(f"device={name} is not available; this machine has {', '.join(usable)}.")
    return torch.device(full)


@contextmanager
def one_thread() -> Iterator[None]:
    """For acting. Torch's other threads would spin on the cores that the environment needs."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Generators:
    """A private state for the global generators, which stable-baselines3 and torch draw from."""

    def __init__(self, seed: np.random.SeedSequence, device: torch.device) -> None:
        self._device = device
        self._numpy = np.random.MT19937(seed)
        first = int(seed.generate_state(1)[0])
        self._torch = {
            place.type: torch.Generator(place).manual_seed(first).get_state()
            for place in (torch.device("cpu"), device)
        }

    @contextmanager
    def active(self) -> Iterator[None]:
        """Stand in for the global generators, and leave those as they were."""
        outer_numpy, outer_torch = get_bit_generator(), self._swap(self._torch)
        set_bit_generator(self._numpy)
        try:
            yield
        finally:
            self._torch = self._swap(outer_torch)
            set_bit_generator(outer_numpy)

    def _swap(self, states: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        previous = {"cpu": torch.get_rng_state()}
        torch.set_rng_state(states["cpu"])
        if self._device.type == "cuda":
            previous["cuda"] = torch.cuda.get_rng_state(self._device)
            torch.cuda.set_rng_state(states["cuda"], self._device)
        return previous

    def state_dict(self) -> StateDict:
        return {"numpy": self._numpy.state, "torch": to_arrays(self._torch)}

    def load_state_dict(self, state: StateDict) -> None:
        self._numpy.state = state["numpy"]
        self._torch.update(to_tensors(state["torch"]))  # a run may move between devices


def to_arrays(tensors: dict[str, Any]) -> StateDict:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: StateDict) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def optimizer_state(optimizer: torch.optim.Optimizer) -> StateDict:
    """The moments of each parameter. Its settings come from the configuration."""
    return {str(key): to_arrays(value) for key, value in optimizer.state_dict()["state"].items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, state: StateDict) -> None:
    moments = {int(key): to_tensors(value) for key, value in state.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
