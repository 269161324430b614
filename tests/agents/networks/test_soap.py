"""SOAP, on problems whose answers are known."""

import pytest
import torch

from skillgeo.agents.networks.encoders import adam
from skillgeo.agents.networks.soap import Soap
from skillgeo.agents.networks.torch_state import optimizer_state
from skillgeo.agents.objectives.base import load_optimizer


def fit(kind, steps, scales):
    """The loss left in a linear regression whose inputs are stretched along random axes."""
    generator = torch.Generator().manual_seed(0)
    axes = torch.linalg.qr(torch.randn(16, 16, generator=generator))[0]
    truth = torch.randn(16, 16, generator=generator)
    weight, bias = torch.nn.Parameter(torch.zeros(16, 16)), torch.nn.Parameter(torch.ones(16))
    optimizer = kind([weight, bias], 0.03, 0.0)
    for _ in range(steps):
        inputs = torch.randn(64, 16, generator=generator) * scales @ axes
        loss = (inputs @ (weight - truth).T + bias).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return (weight - truth).square().mean().item(), bias.abs().max().item(), optimizer


def test_it_learns_the_faint_directions_that_adam_leaves():
    scales = torch.logspace(0, -2, 16)
    (ours, bias, _), (plain, _, _) = fit(Soap, 600, scales), fit(adam, 600, scales)
    assert ours < plain / 10
    assert bias < 0.05


def test_a_saved_basis_of_another_size_is_refused():
    optimizer = fit(Soap, 2, 1.0)[2]
    state = optimizer_state(optimizer)
    state["0"]["left"] = state["0"]["left"][:3]
    with pytest.raises(ValueError, match="left"):
        load_optimizer(optimizer, state)
