"""One pass of the cascade over one window."""

from __future__ import annotations

import functools

import numpy as np
import torch

from ..image.box import Box
from ..image.separable import resample
from . import tuning
from .cohort import Cohort, Prior
from .device import choose_device, fast_precision
from .features import Features
from .marks import NO_VOXELS, Marks
from .model_file import BUNDLED, FilePath
from .network import Head, Network
from .stages import Stages
from .weights import load_network
from .window import Window

UNSURE_LOGIT = 3.5
RULED_OUT = 0.01
"""Naive Bayes settles, as background, the samples of a lower posterior that the trunk does not call foreground."""
SAMPLES_AT_ONCE = 8192


class Classifier:
    """A site's model comes with its `cohort`, and the `prior` that this gives for the scan at hand."""

    def __init__(
        self,
        model: FilePath | None,
        device: str,
        stages: Stages,
        cohort: Cohort | None = None,
        prior: Prior | None = None,
    ) -> None:
        self._model, self.stages, self.cohort, self.prior = model, stages, cohort, prior
        self._load_on(device)

    def rehearse(self) -> None:
        image = np.random.default_rng(0).random((24, 24, 24))
        marks = Marks(np.array([[12, 12, 12]]), NO_VOXELS)
        self.classify(
            Features(image, Window(Box.of_shape(image.shape)), marks, marks, np.zeros_like(image)), True, marks
        )

    def classify(self, seen: Features, refine: bool, strokes: Marks | None = None) -> np.ndarray:
        """Logits on the window's samples. If the GPU runs out of memory, the CPU takes over for good.

        :param refine: decide the samples near the boundary one by one, at full resolution.
        :param strokes: strokes to fine-tune on first.
        """
        try:
            return self._classify(seen, refine, strokes)
        except torch.cuda.OutOfMemoryError:
            self._load_on("cpu")
            return self._classify(seen, refine, strokes)

    def _load_on(self, device: str) -> None:
        self.device = choose_device(device)
        self.network = load_network(self._model).to(self.device) if self._model else _bundled(self.device)

    @torch.no_grad()
    def _classify(self, seen: Features, refine: bool, strokes: Marks | None) -> np.ndarray:
        with fast_precision(self.device):
            logits, context = (
                output[0] for output in self.network.trunk(torch.as_tensor(seen.cube[None], device=self.device))
            )
        scores = resample(logits.cpu().numpy(), seen.window.shape)
        if not (refine and self.stages.full_resolution):
            return scores
        unsure = np.flatnonzero(np.abs(scores) < UNSURE_LOGIT)
        if self.stages.bayes:
            unsure = unsure[
                (scores.take(unsure) > 0) | (resample(seen.posterior, scores.shape).take(unsure) > RULED_OUT)
            ]
        samples = np.transpose(np.unravel_index(unsure, scores.shape))
        head = self.network.head
        if strokes and len(samples) and self.stages.learning_rate:
            head = self._tuned(seen, logits, context, strokes, samples)
        for start in range(0, len(samples), SAMPLES_AT_ONCE):
            batch = slice(start, start + SAMPLES_AT_ONCE)
            coarse, *features = seen.at(samples[batch], logits, context)
            scores.reshape(-1)[unsure[batch]] = (coarse + head(*features)).cpu().numpy()
        return scores

    def _tuned(
        self, seen: Features, logits: torch.Tensor, context: torch.Tensor, strokes: Marks, unsure: np.ndarray
    ) -> Head:
        """Stroke samples teach the user's labels, and replayed samples hold the head to its own earlier answers."""
        rng, head = np.random.default_rng(0), self.network.head
        inside, outside = (seen.window.samples_at(voxels) for voxels in strokes)
        if not len(painted := np.vstack([inside, outside])):
            return head
        chosen = rng.integers(len(painted), size=tuning.STROKE_SAMPLES)
        samples = np.vstack([painted[chosen], rng.choice(unsure, tuning.REPLAYED_SAMPLES)])
        coarse, *patches = seen.at(samples, logits, context)
        features = head.features(*patches)
        labels = (coarse + head.decide(features)).sigmoid()
        labels[: len(chosen)] = torch.as_tensor(chosen < len(inside))
        return tuning.fine_tune(head, features, coarse, labels, self.stages.learning_rate)


@functools.cache
def _bundled(device: torch.device) -> Network:
    return load_network(BUNDLED).to(device)
