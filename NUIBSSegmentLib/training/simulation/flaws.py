"""Masks as another tool would bring them: mostly right, with a few leaks and gaps."""

from __future__ import annotations

import numpy as np

from ...image.box import Box
from ...image.morphology import erode, parts_at
from ...image.separable import resample
from .shapes import log_uniform, smooth_noise
from .synthetic_scans import LabelledScan


def flawed_mask(scan: LabelledScan, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The mask, and what the user wants. That is the truth, but for small whims that the image does not bear out."""
    image, truth, spacing_mm = scan
    whole, around = Box.of_shape(truth.shape), Box.of_mask(truth).grown(3) & Box.of_shape(truth.shape)
    mask, wanted, tight = truth.copy(), truth.copy(), truth[around.slices]
    boundary = np.argwhere(tight & ~erode(tight, 1)) + around.low
    if not len(boundary):
        return mask, wanted
    if rng.random() < 0.35:  # the tool has an outline of its own everywhere
        roughness = rng.normal(0, 0.08) + rng.uniform(0, 0.15) * smooth_noise(rng, tight.shape, rng.uniform(4, 20))
        mask[around.slices] = resample(tight, tight.shape, blur_cells=2) + roughness.clip(-0.4, 0.4) > 0.5
    size_mm = np.cbrt(np.count_nonzero(tight) * spacing_mm.prod() * 3 / (4 * np.pi))
    low, high = np.quantile(image[around.slices][tight][::7], [0.03, 0.97])
    for centre in rng.choice(boundary, rng.integers(1, 4)):
        is_whim = rng.random() < 0.15
        radius_mm = size_mm * (log_uniform(rng, 0.2, 1.1) if rng.random() < 0.6 else rng.uniform(0.4, 0.8))
        radius_mm = spacing_mm.min() * rng.uniform(1.5, 4) if is_whim else max(radius_mm, 2 * spacing_mm.min())
        is_leak = rng.random() < 0.55
        is_neighbour = is_leak and not is_whim and rng.random() < 0.4  # a wide leak into tissue that looks the same
        radius_mm = size_mm * rng.uniform(0.6, 2.5) if is_neighbour else radius_mm
        box, blob = _blob(centre, radius_mm / spacing_mm, whole, rng)
        if is_neighbour:
            blob &= resample((image[box.slices] > low) & (image[box.slices] < high), blob.shape, blur_cells=2) > 0.5
            blob = parts_at(blob | truth[box.slices], centre[None] - box.low)
        (wanted if is_whim else mask)[box.slices][blob] = is_leak
    if rng.random() < 0.1:  # it ends some slices too soon
        axis = rng.integers(3)
        first = around.low[axis] + int(around.shape[axis] * rng.uniform(0.55, 0.85))
        np.moveaxis(mask, axis, 0)[first:] = False
    return mask, wanted


def _blob(centre: np.ndarray, radii: np.ndarray, whole: Box, rng: np.random.Generator) -> tuple[Box, np.ndarray]:
    """A lumpy ellipsoid. The radii are in voxels."""
    radii = radii * np.exp(rng.normal(0, rng.uniform(0, 0.35), 3))
    box = Box.around(centre[None]).grown(1.4 * radii) & whole
    k, j, i = np.ix_(*((axis - at) / radius for axis, at, radius in zip(box.axes(), centre, radii, strict=True)))
    lumps = max(0, rng.uniform(-0.1, 0.3)) * smooth_noise(rng, tuple(box.shape), rng.uniform(3, 7))
    return box, k * k + j * j + i * i < 1 + 2 * lumps
