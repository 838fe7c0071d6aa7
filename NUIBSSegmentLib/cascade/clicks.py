"""A click says nothing of a structure's size. This draws it out into a stroke, through tissue that looks the same."""

from __future__ import annotations

import itertools

import numpy as np

from ..image.clusters import length_mm
from ..image.intensities import cleaned
from ..image.volume import Volume

CLICK_VOXELS = 8
"""A stroke that is shorter than this many of the finest voxels counts as a click."""
STEPS, STEP_VOXELS, CORE_STEPS = 40, 1.5, 3
UNLIKE_DEVIATIONS, UNLIKE_SHARE = 3, 0.15
"""A ray ends where it differs from the click by more than the noise, and by that share of all that the rays see."""
SAFE_SHARE = 0.6

_NEIGHBOURS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
DIRECTIONS = _NEIGHBOURS / np.linalg.norm(_NEIGHBOURS, axis=1, keepdims=True)
"""In reverse order they are their own opposites."""


def is_click(voxels: np.ndarray, spacing_mm: np.ndarray) -> bool:
    """Whether (n, 3) painted voxels are too few to show a size."""
    return bool(len(voxels)) and length_mm(voxels, spacing_mm) < CLICK_VOXELS * spacing_mm.min()


def drawn_out(click: np.ndarray, scan: Volume) -> np.ndarray:
    """The click's (n, 3) voxels with the longest line on their slice that stays well within like tissue."""
    centre, spacing_mm = click.mean(0), scan.spacing_mm
    lengths_mm = _ray_lengths_mm(centre, scan)
    lengths_mm = SAFE_SHARE * np.minimum(lengths_mm, 2 * np.quantile(lengths_mm, 0.3))  # a few long rays are leaks
    best = np.argmax((lengths_mm + lengths_mm[::-1]) * (DIRECTIONS[:, spacing_mm.argmax()] == 0))
    along_mm = np.linspace(-lengths_mm[::-1][best], lengths_mm[best], 3 * STEPS)
    line = np.rint(centre + np.outer(along_mm, DIRECTIONS[best]) / spacing_mm).astype(int)
    return np.unique(np.vstack([click, line[scan.box.holds(line)]]), axis=0)


def _ray_lengths_mm(centre: np.ndarray, scan: Volume) -> np.ndarray:
    """Each step is the median of a few voxels, and it takes two unlike steps to end a ray, so that no vessel does."""
    step_mm = STEP_VOXELS * scan.spacing_mm.min()
    rays = centre + DIRECTIONS[:, None] * (step_mm * np.arange(STEPS))[:, None] / scan.spacing_mm
    scatter = np.random.default_rng(0).normal(0, 1.2 * step_mm, (*rays.shape[:2], 9, 3)) / scan.spacing_mm
    voxels = np.clip(np.rint(rays[:, :, None] + scatter).astype(int), 0, scan.box.high - 1)
    values = np.median(cleaned(scan.array[tuple(np.moveaxis(voxels, -1, 0))]), axis=-1)
    differences = np.abs(values - np.median(values[:, :CORE_STEPS]))
    noise = 1.48 * np.median(differences[:, :CORE_STEPS])
    is_unlike = differences > max(UNLIKE_DEVIATIONS * noise, UNLIKE_SHARE * np.quantile(differences, 0.9))
    has_ended = is_unlike[:, 1:] & is_unlike[:, :-1] | ~scan.box.holds(rays + 0.5)[:, 1:]
    return step_mm * np.where(has_ended.any(1), has_ended.argmax(1), STEPS - 1)
