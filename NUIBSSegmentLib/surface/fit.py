"""Surfaces from fields and masks."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..image.crop import Crop
from ..image.morphology import near_distance_mm, radius_mm
from ..image.volume import Grid
from .basis import Axes, GridBasis, RidgeSolver
from .deform import DEFORM_STEPS, confidence, deform
from .knots import complexity, place_knots
from .surface import OUTSIDE, Surface

BAND_VOXELS = 3
MARGIN_VOXELS = 2
SAMPLE_BUDGET = 1_000_000
PUSHES = 25
PUSH_MARGIN = 0.05
WRONG_SHARE = 0.012
"""The default count lets this share of a mask's volume change side, which is a Dice of 0.994."""


def fit_field(grid: Grid, samples: Axes, field: np.ndarray, splines: np.ndarray, uniform: bool = False) -> Surface:
    """The ridge fit (Eq. 8) of a field that saturates at ±1, with at most `splines` splines along each axis."""
    profiles = [None] * 3 if uniform else complexity(field)
    knots = [place_knots(*axis) for axis in zip(samples, splines, profiles, strict=True)]
    return Surface(grid, knots, RidgeSolver(GridBasis(knots, samples)).solve(field - np.float32(OUTSIDE)))


def fit_scores(grid: Grid, field: Crop, uniform: bool = False, steps: int = DEFORM_STEPS) -> Surface:
    """The surface of a classifier's field: fitted, then deformed by its confidence for `steps`."""
    stride = int(np.ceil((field.array.size / SAMPLE_BUDGET) ** (1 / 3)))
    box, values = padded(field, grid, stride, OUTSIDE)
    gap_mm = (
        np.clip(0.4 * radius_mm(values > 0, grid.spacing_mm) / grid.spacing_mm.min(), 1.5, 3.5 * stride)
        * grid.spacing_mm.min()
    )
    counts = np.maximum(6, np.ceil(box.shape * grid.spacing_mm / gap_mm)).astype(int)
    sparse = tuple(slice(None, None, step) for step in np.clip(np.round(box.shape / counts / 2), 1, stride).astype(int))
    samples = [axis[side] for axis, side in zip(box.axes(), sparse, strict=True)]
    surface = _enclosing(fit_field(grid, samples, values[sparse], counts, uniform), samples, values[sparse] > 0)
    return deform(surface, samples, confidence(values[sparse]), steps)


def _enclosing(surface: Surface, samples: Axes, inside: np.ndarray) -> Surface:
    """Shifted to enclose as many samples as are inside, since smoothing alone shrinks a structure."""
    field = surface.sample(samples)
    near = np.abs(field) < 0.3
    outside = np.count_nonzero(~inside) - np.count_nonzero(field <= -0.3)
    if not 0 < outside < np.count_nonzero(near):
        return surface
    return Surface(surface.grid, surface.knots, surface.coefficients - np.partition(field[near], outside)[outside])


def signed_distance(mask: np.ndarray, spacing_mm: np.ndarray, band_mm: float | None = None) -> np.ndarray:
    """Distance to the mask's boundary, positive inside, scaled to reach ±1 at `band_mm` or at a few voxels."""
    half_voxel_mm = float(spacing_mm.min()) / 2
    band_mm = band_mm or max(BAND_VOXELS * float(spacing_mm.min()), 1.5 * float(spacing_mm.max()))
    inward, outward = (near_distance_mm(side, spacing_mm, band_mm + half_voxel_mm) for side in (~mask, mask))
    return (inward - outward + np.where(mask, np.float32(-half_voxel_mm), np.float32(half_voxel_mm))) / band_mm


def padded(crop: Crop, grid: Grid, margin_voxels: np.ndarray | int, fill: float = 0) -> Crop:
    """`crop` with a margin. Beyond the scan the last slice repeats, so the surface meets the scan's face squarely."""
    box = crop.box.grown(margin_voxels)
    inner = box & grid.box
    return Crop(box, np.pad(crop.over(inner, fill), np.transpose([inner.low - box.low, box.high - inner.high]), "edge"))


def fit_mask(grid: Grid, mask: Crop, splines: int | None = None, uniform: bool = False) -> Surface:
    """As `Surface.fit`, for a mask on part of a grid."""
    if splines is not None and splines < 4:
        raise InputError(f"A surface needs at least 4 splines an axis, not {splines}.")
    if mask.box.is_empty:
        return Surface.empty(grid)
    box, inside = padded(mask, grid, MARGIN_VOXELS)
    distance = signed_distance(inside, grid.spacing_mm)

    def attempt(counts: np.ndarray, stride: int = 1) -> Surface:
        steps = np.clip(box.shape // counts // 2, 1, stride)
        sparse = tuple(slice(None, None, step) for step in steps)
        samples = [axis[side] for axis, side in zip(box.axes(), sparse, strict=True)]
        return _push(fit_field(grid, samples, distance[sparse], counts, uniform), samples, inside[sparse])

    if splines is not None:
        return attempt(np.full(3, splines))
    finest_mm = grid.spacing_mm.min()
    gap_mm = np.clip(0.73 * radius_mm(inside, grid.spacing_mm), 2 * finest_mm, 8 * finest_mm)
    while True:
        counts = np.maximum(6, np.ceil(box.shape * grid.spacing_mm / gap_mm)).astype(int)
        surface = attempt(counts, stride=int(np.ceil((inside.size / SAMPLE_BUDGET) ** (1 / 3))))
        if gap_mm <= finest_mm or _holds(surface.sample(box.axes()) > 0, inside):
            return surface
        gap_mm *= 0.75


def _push(surface: Surface, samples: Axes, inside: np.ndarray) -> Surface:
    """Move the surface past the voxels that a least-squares fit leaves on the wrong side, and only those."""
    basis = GridBasis(surface.knots, samples)
    solver = RidgeSolver(basis)
    low = np.where(inside, np.float32(PUSH_MARGIN - OUTSIDE), -np.float32(np.inf))
    high = np.where(inside, np.float32(np.inf), np.float32(-PUSH_MARGIN - OUTSIDE))
    coefficients = ahead = surface.coefficients
    for step in range(PUSHES):  # Nesterov's accelerated descent
        field = basis.evaluate(ahead)
        shortfall = np.minimum(np.maximum(field, low), high)
        shortfall -= field
        before, coefficients = coefficients, ahead + 1.3 * solver.solve(shortfall)
        ahead = coefficients + step / (step + 3) * (coefficients - before)
    return Surface(surface.grid, surface.knots, coefficients)


def _holds(fitted: np.ndarray, inside: np.ndarray) -> bool:
    """Whether few voxels changed side, and no voxel of either mask is more than two voxels from the other."""
    if np.count_nonzero(fitted != inside) > WRONG_SHARE * np.count_nonzero(inside):
        return False
    return all(near_distance_mm(a, np.ones(3), 2.2)[b].max() < 2.1 for a, b in ((fitted, inside), (inside, fitted)))
