"""Teaches the dense network from episodes, which go on from its own answers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch

from ..cascade.device import fast_precision
from ..cascade.features import Features
from ..cascade.network import Network
from .episode import Episode, Sample
from .loss import head_loss, trunk_loss
from .optimisers import dense_optimisers

SAMPLES_A_STEP = 3
OPEN_EPISODES = 24
WARM_UP_STEPS, DECAY_SHARE = 50, 0.6


class DenseLoss(torch.nn.Module):
    """Takes samples to their mean loss, and to the trunk's logits for each."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        super().__init__()
        self.network, self.rng = network, rng

    def forward(self, samples: list[Sample]) -> tuple[torch.Tensor, torch.Tensor]:
        """The mean loss, and the trunk's logits for each sample."""
        device = next(self.parameters()).device
        seen = [Features(sample.look, device, sample.prior) for sample in samples]
        truths = [torch.as_tensor(sample.truth, device=device).float() for sample in samples]
        with fast_precision(device):
            logits, contexts = self.network.trunk(torch.stack([features.cube for features in seen]))
        losses = [
            trunk_loss(features, truth, logit)
            + 0.5 * head_loss(features, truth, logit, context, self.network.head, self.rng)
            for features, truth, logit, context in zip(seen, truths, logits, contexts, strict=True)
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
        """Muon for the hidden layers' matrices, and AdamW for the rest."""
        return dense_optimisers(self.network)

    def learning_rate(self, step: int, share_done: float) -> float:
        """It rises for a few steps, holds, and falls to zero."""
        return self._rate * min(1, (step + 1) / WARM_UP_STEPS, (1 - share_done) / DECAY_SHARE)

    def loss(self, loss_module: torch.nn.Module) -> torch.Tensor:
        """That of one sample from each of a few episodes, which then go on from the network's answers."""
        chosen = self._rng.choice(OPEN_EPISODES, SAMPLES_A_STEP, replace=False)
        loss, logits = loss_module([self._open[index][1] for index in chosen])
        for index, answer in zip(chosen, logits.cpu().numpy(), strict=True):
            samples = self._open[index][0]
            try:
                self._open[index] = samples, samples.send(answer)
            except StopIteration:
                self._open[index] = next(self._fresh)
        return loss
