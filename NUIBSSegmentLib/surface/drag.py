"""Pulling the surface by a handle (Deng and Xie, Fig. 6)."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..image.box import Box
from ..image.crop import Crop
from .deform import refit
from .pin import Pins, pin
from .surface import Surface

MOST_SWEEPS = 10
CORE_SHARE = 0.3
"""A long pull is never thinner than this share of its radius."""


def drag(surface: Surface, start: np.ndarray, end: np.ndarray, radius_mm: float) -> Surface:
    """Sweep the surface around the RAS point `start` to `end`, fading out over `radius_mm` from that path.

    A pull only adds and a push only removes, so a part that is pulled into another merges with it, and one that is
    pushed through splits.
    """
    grid, length_mm = surface.grid, float(np.linalg.norm(end - start))
    finest_mm = grid.spacing_mm.min()
    radius_mm = max(radius_mm, 2 * finest_mm)
    first, last = grid.to_voxels([start, end])
    box = Box.around(np.array([first, last])).grown(radius_mm / grid.spacing_mm) & grid.box
    if box.is_empty or length_mm < 1e-3 * finest_mm:
        return surface
    path = surface.at(np.linspace(first, last, 32))
    side = 1 if path[np.r_[np.flatnonzero(np.abs(path) > 0.3), -1][0]] < 0 else -1

    offsets = [
        ((axis - origin) * step).astype(np.float32)
        for axis, origin, step in zip(box.axes(), first, grid.spacing_mm, strict=True)
    ]
    k, j, i = np.ix_(*offsets)
    heading = ((last - first) * grid.spacing_mm / length_mm).astype(np.float32)
    along = k * heading[0] + j * heading[1] + i * heading[2]
    nearest = np.clip(along, 0, length_mm)
    closeness = 1 - (k * k + j * j + i * i - nearest * (2 * along - nearest)) / np.float32(radius_mm**2)

    source = box.grown(np.abs(last - first)) & grid.box
    before = side * surface.sample(source.axes())
    field = before[box.within(source)].copy()
    moving = (closeness > 0) & (field < 0.9)
    voxels = np.array(np.nonzero(moving), np.float32) + (box.low - source.low)[:, None]
    pull = closeness[moving] ** 2 * (last - first)[:, None]
    swept = field[moving]
    sweeps = min(int(length_mm / finest_mm / 2) + 1, MOST_SWEEPS)
    for share in np.arange(1, sweeps + 1) / sweeps:
        np.maximum(swept, ndimage.map_coordinates(before, voxels - share * pull, order=1, mode="nearest"), out=swept)
    if length_mm > radius_mm:  # the sweep alone would thin out to less than the spline can hold
        core_mm = min(max(CORE_SHARE * radius_mm, 0.8 * float(np.linalg.norm(grid.spacing_mm))), radius_mm)
        ahead = np.clip(along, 0, length_mm - core_mm)
        from_core_mm = np.sqrt(np.maximum(0, k * k + j * j + i * i - ahead * (2 * along - ahead))[moving])
        np.maximum(swept, np.clip((core_mm - from_core_mm) / (2 * finest_mm), -1, 0.9), out=swept)
    reach = np.zeros_like(moving)
    reach[moving] = swept > field[moving] + 0.03
    field[moving] = swept
    dragged = refit(surface, Crop(box, side * field), reach, steps=0)
    ends_in_another_part = side * path[-1] > 0.3
    return dragged if ends_in_another_part else pin(dragged, Pins.at(last[None], 0))
