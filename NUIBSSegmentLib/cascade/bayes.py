"""Stage 1: a Naive Bayes classifier on intensity alone (Deng and Xie, Eq. 1), held as a lookup table."""

from __future__ import annotations

import numpy as np
import torch
from sklearn import config_context
from sklearn.mixture import GaussianMixture
from torch import Tensor

from ..image.crop import Crop
from ..image.volume import Volume
from .cohort import Scale

LEVELS = np.linspace(-6, 6, 256)
COMPONENTS = 3
QUANTILES = (np.arange(192) + 0.5) / 192
FOREGROUND_PRIOR = 0.6
"""Above a half, since the stage must keep the foreground even where that lets background through."""
LIKELIHOOD_FLOOR = 0.004
"""Strokes sample few of the intensities, so one that neither class has shown gets the prior."""


class NaiveBayes:
    """P(foreground | intensity), for intensities scaled to lie within ±6."""

    def __init__(self, foreground: np.ndarray, background: np.ndarray) -> None:
        inside, outside = FOREGROUND_PRIOR * _likelihood(foreground), (1 - FOREGROUND_PRIOR) * _likelihood(background)
        self._table = (inside / (inside + outside)).astype(np.float32)

    def posterior(self, intensities: Tensor) -> Tensor:
        """For each of the intensities, on their device."""
        levels = (intensities - LEVELS[0]).div_(LEVELS[1] - LEVELS[0]).add_(0.5).clamp_(0, len(LEVELS) - 1)
        return torch.as_tensor(self._table, device=intensities.device).take(levels.long())


def candidates(scan: Volume, foreground: np.ndarray, background: np.ndarray, scale: Scale) -> Crop:
    """The voxels of a whole scan that the stage calls foreground, given standard intensities of both classes."""
    bayes, even = NaiveBayes(foreground, background), FOREGROUND_PRIOR + 0.01  # the paper's classes are equally likely
    layers = (torch.as_tensor(scale.standard(layer)) for layer in scan.array)
    return Crop.of_mask(np.array([bayes.posterior(layer).numpy() > even for layer in layers]))


def _likelihood(intensities: np.ndarray) -> np.ndarray:
    """Quantiles stand in for the samples, so the fit takes the same time for any number and needs no chance."""
    summary = np.sort(intensities)[(QUANTILES * len(intensities)).astype(int), None].astype(float)
    groups = summary.reshape(COMPONENTS, -1)
    variance_floor = 0.01
    mixture = GaussianMixture(
        COMPONENTS,
        covariance_type="spherical",
        tol=0.02,
        reg_covar=variance_floor,
        init_params="random_from_data",
        weights_init=np.full(COMPONENTS, 1 / COMPONENTS),
        means_init=groups.mean(1, keepdims=True),
        precisions_init=1 / (groups.var(1) + variance_floor),
        random_state=0,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return np.exp(mixture.fit(summary).score_samples(LEVELS[:, None])) + LIKELIHOOD_FLOOR
