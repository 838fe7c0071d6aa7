"""Teaches the dense network from episodes, which go on from its own answers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch

from ..cascade.device import fast_precision
from ..cascade.network import Network
from .episode import Episode, Sample, episode
from .loss import head_loss, trunk_loss
from .optimisers import dense_optimisers
from .simulation.synthetic_scans import LabelledScan, synthetic_scan

SAMPLES_A_STEP = 3
OPEN_EPISODES = 24
EPISODES_A_SCAN = 2
WARM_UP_STEPS, DECAY_SHARE = 50, 0.6


class DenseLoss(torch.nn.Module):
    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        super().__init__()
        self.network, self.rng = network, rng

    def forward(self, samples: list[Sample]) -> tuple[torch.Tensor, torch.Tensor]:
        device = next(self.parameters()).device
        with fast_precision(device):
            cubes = torch.as_tensor(np.stack([sample.features.cube for sample in samples]), device=device)
            logits, contexts = self.network.trunk(cubes)
        losses = [
            trunk_loss(sample, logit) + 0.5 * head_loss(sample, logit, context, self.network.head, self.rng)
            for sample, logit, context in zip(samples, logits, contexts, strict=True)
        ]
        return torch.stack(losses).mean(), logits.detach()


class DenseTask:
    """A task with many episodes under way at once, so that consecutive samples are unrelated."""

    def __init__(self, network: Network, episodes: Iterator[Episode], rate: float, rng: np.random.Generator) -> None:
        self.network, self._rate, self._rng = network, rate, rng
        self.loss_module: torch.nn.Module = DenseLoss(network, rng)
        self._fresh = ((samples, next(samples)) for samples in episodes)
        self._open = [next(self._fresh) for _ in range(OPEN_EPISODES)]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return dense_optimisers(self.network)

    def learning_rate(self, step: int, share_done: float) -> float:
        return self._rate * min(1, (step + 1) / WARM_UP_STEPS, (1 - share_done) / DECAY_SHARE)

    def loss(self, loss_module: torch.nn.Module) -> torch.Tensor:
        chosen = self._rng.choice(OPEN_EPISODES, SAMPLES_A_STEP, replace=False)
        loss, logits = loss_module([self._open[index][1] for index in chosen])
        for index, answer in zip(chosen, logits.cpu().numpy(), strict=True):
            samples = self._open[index][0]
            try:
                self._open[index] = samples, samples.send(answer)
            except StopIteration:
                self._open[index] = next(self._fresh)
        return loss


def synthetic_episodes(rng: np.random.Generator) -> Iterator[Episode]:
    while True:
        scans = [synthetic_scan(rng) for _ in range(8)]
        for image, truth, spacing_mm in scans * EPISODES_A_SCAN:
            order, flips = rng.permutation(3), np.flatnonzero(rng.random(3) < 0.5)
            image, truth = (np.flip(array.transpose(order), tuple(flips)).copy() for array in (image, truth))
            yield episode(LabelledScan(image, truth, spacing_mm[order]), rng)
