"""Teaches the paper's network on its schedule (section 4.2), from the voxels that Naive Bayes lets through."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ..cascade.bayes import candidates
from ..cascade.cohort import Cohort, Scale
from ..cascade.device import fast_precision
from ..cascade.paper.patch import BATCH
from ..cascade.paper.patch_network import PatchNetwork, patches_at
from ..image.crop import Crop
from .cases import Case

VOXELS_A_CLASS = 300_000
LEARNING_RATE = 0.1


class PatchLoss(nn.Module):
    """The patch network with its cross-entropy."""

    def __init__(self, network: PatchNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, patches: np.ndarray, labels: np.ndarray) -> Tensor:
        """The mean loss of a batch."""
        device = next(self.parameters()).device
        with fast_precision(device):
            logits = self.network(torch.as_tensor(patches, device=device))
        return cross_entropy(logits, torch.as_tensor(labels, dtype=torch.float32, device=device))


class PatchTask:
    """Draws each batch from the structure's voxels and from the background that looks like them."""

    def __init__(self, cases: Sequence[Case], cohort: Cohort, further_blocks: int, rng: np.random.Generator) -> None:
        self.network, self._rng = PatchNetwork(further_blocks), rng
        self.loss_module: nn.Module = PatchLoss(self.network)
        self._pools = []
        for _, scan, truth in cases:
            scale = Scale.of(scan)
            hard_negatives = candidates(scan, cohort.foreground, cohort.background, scale).without(truth)
            self._pools.append((scan, scale, truth, np.vstack([self._some(truth), self._some(hard_negatives)])))

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Gradient descent with momentum, as in the paper."""
        return [torch.optim.SGD(self.network.parameters(), LEARNING_RATE, momentum=0.9, weight_decay=1e-4)]

    def learning_rate(self, step: int, share_done: float) -> float:
        """The paper's six epochs span the budget, and the rate falls tenfold every two."""
        return LEARNING_RATE / 10 ** int(3 * share_done)

    def loss(self, loss_module: nn.Module) -> Tensor:
        """That of a fresh batch."""
        return loss_module(*self.samples(BATCH, self._rng))

    def samples(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Patches from all cases, and whether each is foreground."""
        patches, labels = [], []
        shares = rng.multinomial(count, np.full(len(self._pools), 1 / len(self._pools)))
        for (scan, scale, truth, pool), share in zip(self._pools, shares, strict=True):
            if share:
                patches.append(patches_at(scan, scale, voxels := rng.choice(pool, share)))
                labels.append(truth.at(voxels))
        return np.concatenate(patches), np.concatenate(labels)

    def _some(self, mask: Crop) -> np.ndarray:
        voxels = mask.voxels().astype(np.int32)
        return voxels[self._rng.choice(len(voxels), min(len(voxels), VOXELS_A_CLASS), replace=False)]
