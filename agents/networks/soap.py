"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each weight matrix's gradients."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_SIDES = range(16, 1025)  # a smaller matrix has little to gain, and a larger basis costs too much
_MEAN_RATE, _SQUARE_RATE, _COVARIANCE_RATE = 0.1, 0.01, 0.02
_COVARIANCE_EVERY, _BASIS_EVERY = 4, 200  # steps


class Soap(torch.optim.AdamW):
    """Steps weight matrices as SOAP does, and all other parameters as AdamW does.

    Under `torch.autocast` its products use the lower precision. Its moments never do.
    """

    def __init__(
        self, parameters: Iterable[nn.Parameter], learning_rate: float, weight_decay: float
    ) -> None:
        listed = list(parameters)
        super().__init__(listed, learning_rate, weight_decay=weight_decay, fused=True)
        self._matrices = [p for p in listed if p.ndim == 2 and all(n in _SIDES for n in p.shape)]
        for matrix in self._matrices:
            rows, columns = (torch.eye(side) for side in matrix.shape)
            self.state[matrix] = {
                "step": torch.zeros(()),
                "mean": torch.zeros_like(matrix),
                "square": torch.zeros_like(matrix),
                "left": rows,
                "right": columns,
                "left_covariance": torch.zeros_like(rows),
                "right_covariance": torch.zeros_like(columns),
            }

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        rate, decay = (self.param_groups[0][name] for name in ("lr", "weight_decay"))
        for matrix in self._matrices:
            if matrix.grad is not None:
                direction, matrix.grad = _direction(self.state[matrix], matrix.grad), None
                matrix.mul_(1 - rate * decay).add_(direction, alpha=-rate)
        super().step()


def _direction(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
    done = int(state["step"])
    if not done:  # a learner moves its networks to their device after making its optimisers
        state.update({name: value.to(gradient.device) for name, value in state.items()})
    state["step"] += 1
    if done % _COVARIANCE_EVERY == 0:
        state["left_covariance"].lerp_((gradient @ gradient.T).float(), _COVARIANCE_RATE)
        state["right_covariance"].lerp_((gradient.T @ gradient).float(), _COVARIANCE_RATE)
    if done % _BASIS_EVERY == 0 and gradient.isfinite().all():
        _change_basis(state)
    turned = (state["left"].T @ gradient @ state["right"]).float()
    state["mean"].lerp_(turned, _MEAN_RATE)
    state["square"].lerp_(turned.square_(), _SQUARE_RATE)
    seen = [1 - (1 - rate) ** (done + 1) for rate in (_MEAN_RATE, _SQUARE_RATE)]
    ratio = state["mean"] / state["square"].sqrt().add_(1e-10).mul_(seen[0] / seen[1] ** 0.5)
    return state["left"] @ ratio @ state["right"].T


def _change_basis(state: dict[str, Tensor]) -> None:
    """Carry the moments into the eigenbases of the present covariances."""
    with torch.autocast(state["mean"].device.type, enabled=False):
        left, right = (
            torch.linalg.eigh(state[f"{side}_covariance"].double())[1].float()
            for side in ("left", "right")
        )
        before, after = left.T @ state["left"], state["right"].T @ right
        state["mean"] = before @ state["mean"] @ after
        state["square"] = before.square() @ state["square"] @ after.square()
    state["left"], state["right"] = left, right
