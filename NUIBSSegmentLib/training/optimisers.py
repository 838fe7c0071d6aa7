"""The optimisers of the dense network."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5


def dense_optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the matrices of the hidden layers, and AdamW for all else. The trainer sets their learning rates."""
    named = dict(network.named_parameters())
    hidden = {name for name, weight in named.items() if weight.ndim == 2 and "logit" not in name}
    return [
        Muon([named[name] for name in sorted(hidden)], weight_decay=0.05),
        torch.optim.AdamW([named[name] for name in sorted(named.keys() - hidden)], weight_decay=0),
    ]


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update to each matrix is made nearly orthogonal, at the size of an update by AdamW.

    It is `torch.optim.Muon` with "match_rms_adamw", but in single precision: most CPUs only emulate bfloat16.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, momentum: float = 0.95) -> None:
        super().__init__(matrices, {"lr": 1e-3, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the matrices that have a gradient."""
        for group in self.param_groups:
            for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
                velocity = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                velocity.lerp_(matrix.grad, 1 - group["momentum"])
                update = orthogonalised(matrix.grad.lerp(velocity, group["momentum"]))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-0.2 * group["lr"] * max(matrix.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values driven towards one, by Newton-Schulz steps X ← (a + bG + cG²) X, G = X Xᵀ.

    The steps act on the small square G alone, and their product meets the wide matrix once.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    gram, product = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    for _ in range(NEWTON_SCHULZ_STEPS):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        gram, product = factor @ gram @ factor, factor @ product
    return product @ matrix
