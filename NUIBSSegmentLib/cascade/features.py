"""What the network is shown of one window. Training and use share this code."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..image.box import beside
from ..image.intensities import cleaned
from ..image.separable import resample
from .bayes import NaiveBayes
from .cohort import Prior
from .geodesic import geodesic_distances
from .layout import layout_channels
from .marks import Marks
from .network import PATCH_OFFSETS, interpolate
from .window import CUBE, Window

PATCH_REACH = int(np.max(PATCH_OFFSETS))
FEW_SAMPLES = 20
"""A smaller stroke shows too little of the noise, so its neighbours count too."""


class Features:
    """The trunk's cube and the head's patches.

    Intensities are centred on the structure, scaled by their spread and signed so that the structure is the brighter,
    which makes everything here the same for any linear rescaling of the scan.

    :param image: the whole scan, of which only the window is read.
    :param marks: every stroke so far. With `previous`, they must show the structure somewhere in the window.
    :param latest: the strokes that `previous` has not answered yet.
    :param previous: on the window's samples, from 1 surely inside the last result to -1 surely outside; 0 if unknown.
    :param prior: what a site's model expects. It stands in for the inside strokes in a window that has none.
    """

    def __init__(
        self,
        image: np.ndarray,
        window: Window,
        marks: Marks,
        latest: Marks,
        previous: np.ndarray,
        prior: Prior | None = None,
    ) -> None:
        self.window = window
        inside, outside = (window.samples_at(voxels) for voxels in marks)
        samples = cleaned(image[window.slices])
        sparse = tuple(slice(None, None, max(1, side // 20)) for side in window.shape)
        everywhere, known = samples[sparse].ravel(), previous[sparse].ravel()
        typical = inside if len(inside) >= FEW_SAMPLES else np.vstack([inside, beside(inside, window.shape)])
        foreground = _blend(samples[tuple(typical.T)], everywhere[known > 0])
        background = _blend(samples[tuple(outside.T)], everywhere[known <= 0] if (known <= 0).any() else everywhere)
        if prior and not len(inside):
            foreground, background, everywhere = *prior, prior.background
        centre, narrow, wide = _levels(foreground if len(foreground) else everywhere, everywhere)

        centred = resample(samples - centre, CUBE)
        contrast = _compress(centred / narrow)
        bayes = NaiveBayes(
            *(_compress((np.r_[values, centre] - centre) / narrow) for values in (foreground, background))
        )
        self.posterior = bayes.posterior(contrast)
        painted = np.stack([window.stamp(inside), window.stamp(outside)])
        fresh = window.stamp(window.samples_at(latest.inside)) - window.stamp(window.samples_at(latest.outside))
        to_inside, to_outside = geodesic_distances(contrast, painted > 0.5)
        near_fresh = _widen(fresh)
        self.emphasis = 3 * painted.sum(0) + 1.5 * np.abs(near_fresh)
        channels = [
            contrast * 0.7,
            _compress(centred / wide) * 2,
            self.posterior * 2 - 1,
            *painted * 2,
            fresh * 2,
            _widen(painted[0] - painted[1]),
            near_fresh,
            resample(previous, CUBE),
            1 / (0.5 + to_inside),
            1 / (0.5 + to_outside),
            (to_outside - to_inside) / (to_outside + to_inside + 0.05),
            *layout_channels(marks, window.box),
        ]
        self.cube = np.stack(channels, -1, dtype=np.float32)
        patch_scale = np.copysign(np.sqrt(narrow * wide), wide)
        self._padded = np.pad(_compress((samples - centre) / patch_scale), PATCH_REACH, "edge")
        self._smoothed = _compress(centred / patch_scale)

    def at(self, samples: np.ndarray, logits: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For (n, 3) samples, given the trunk's outputs: the trunk's logits there, and the head's two inputs."""

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=logits.device)

        strides = np.array(self._padded.strides) // self._padded.itemsize
        patches = self._padded.take(((samples + PATCH_REACH) @ strides)[:, None] + np.dot(PATCH_OFFSETS, strides))
        positions = tensor((samples + 0.5) / self.window.shape)
        coarse = interpolate(torch.stack([logits, tensor(self._smoothed), tensor(self.posterior)], -1), positions)
        logit, smoothed, posterior = coarse.split(1, 1)
        zoom = tensor(np.log(self.window.shape / CUBE)).expand(len(samples), 3)
        voxels = torch.cat([2 * (tensor(patches) - smoothed), logit.clamp(-6, 6) / 3, smoothed, posterior, zoom], 1)
        return logit[:, 0], voxels, interpolate(context, positions)


def _blend(painted: np.ndarray, inferred: np.ndarray) -> np.ndarray:
    """Equally many quantiles of each group that is not empty."""
    fractions = (np.arange(128) + 0.5) / 128
    groups = [np.sort(group)[(fractions * len(group)).astype(int)] for group in (painted, inferred) if len(group)]
    return np.concatenate([np.empty(0, np.float32), *groups])


def _levels(foreground: np.ndarray, everywhere: np.ndarray) -> tuple[np.float32, np.float32, np.float32]:
    """The structure's intensity, a scale for faint differences from it, and one for strong differences."""
    centre = np.median(foreground)
    near, far = np.quantile(np.abs(everywhere - centre), [0.25, 0.9])
    spread = np.quantile(np.abs(foreground - centre), 0.7)
    wide = max(far, spread) or np.abs(everywhere - centre).max() or 1
    narrow = spread + 0.3 * near + 0.02 * wide
    sign = -1 if np.mean(everywhere > centre) > np.mean(everywhere < centre) else 1
    return np.float32(centre), np.float32(sign * narrow), np.float32(sign * wide)


def _compress(values: np.ndarray) -> np.ndarray:
    """Linear near 0 and like a square root beyond, so that air and metal do not swamp soft tissue."""
    return np.clip(values / np.sqrt(1 + np.abs(values)), -6, 6)


def _widen(marks: np.ndarray) -> np.ndarray:
    return np.tanh(25 * resample(marks, CUBE, blur_cells=6))
