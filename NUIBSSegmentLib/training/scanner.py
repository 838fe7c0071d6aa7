"""What a scanner makes of a body: blur, thick slices, bias, noise and a limited field of view."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..image.separable import resample
from .shapes import log_uniform, smooth_noise


class Scene(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    spacing_mm: np.ndarray


def scan(body: np.ndarray, field: np.ndarray, most_noise: float, rng: np.random.Generator) -> Scene:
    """The structure is where `field` is positive."""
    shape = np.array(body.shape)
    if rng.random() < 0.35:
        shape[rng.integers(3)] = max(6, round(len(body) / log_uniform(rng, 1.4, 13)))
    acquired = shape.copy()
    if rng.random() < 0.2:  # then it was resampled to a finer grid
        axis = rng.integers(3)
        acquired[axis] = min(shape[axis], round(len(body) / rng.uniform(1.5, 5)))
    image = resample(body, acquired, blur_cells=rng.uniform(1, 2) if rng.random() < 0.6 else 1)
    image += rng.uniform(0, 0.15) * smooth_noise(rng, image.shape, 1.5)
    grain = resample(rng.standard_normal(image.shape, np.float32), image.shape, rng.uniform(1, 1.8))
    image += log_uniform(rng, 0.012, most_noise) * grain / grain.std()
    kept = [slice(None)] * 3
    if rng.random() < 0.25:
        axis = rng.integers(3)
        kept[axis] = slice(int(shape[axis] * rng.uniform(0, 0.36)), int(shape[axis] * rng.uniform(0.7, 1)) + 1)
    return Scene(resample(image, shape)[tuple(kept)], resample(field, shape)[tuple(kept)] > 0, body.shape / shape)
