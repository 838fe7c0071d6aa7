"""Where a result is likely to be wrong, given what is traced and what the scan shows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from ..image.intensities import cleaned
from ..image.morphology import dilate, near_distance_mm, parts_at
from ..image.plane import Plane
from ..image.volume import Grid, Volume
from ..surface.surface import Surface
from .trace import Trace

CELLS = 56**3
DIRECTIONS = 400
VOTES = 2500
BINS = 24
SPREAD = 0.3
"""How far the true surface typically lies from the result, per millimetre of distance to the nearest traced plane."""
SETTLED_SHARE = 0.06
"""The result is settled when the expected wrong volume is under this share of its own."""


def distance_to_planes_mm(grid: Grid, axes: Sequence[np.ndarray], traces: Sequence[Trace]) -> np.ndarray:
    """To the nearest traced plane, on a lattice of voxel positions."""
    nearest_mm = np.full([len(axis) for axis in axes], np.inf, np.float32)
    for trace in traces:
        slopes = trace.plane.normal @ grid.voxel_to_ras[:3, :3]
        k, j, i = np.ix_(*((slope * axis).astype(np.float32) for slope, axis in zip(slopes, axes, strict=True)))
        heights_mm = k + j + np.float32(trace.plane.distance_mm(grid.voxel_to_ras[:3, 3])) + i
        np.minimum(nearest_mm, np.abs(heights_mm), out=nearest_mm)
    return nearest_mm


def geometric_logits(depths_mm: np.ndarray, unseen_mm: np.ndarray, least_spread_mm: float) -> np.ndarray:
    """How sure an interpolated shape is of points at those depths and distances from the traced planes."""
    return np.clip(1.7 * depths_mm / (SPREAD * unseen_mm + least_spread_mm), -5, 5)


class Doubt:
    """The chance that each cell of a coarse lattice around the structure is on the wrong side.

    Two witnesses count. The surface is sure near traced planes and less so with distance from them. Intensity tells
    as much as it told inside from outside on those planes, and so points to parts that the surface has not reached.
    """

    def __init__(self, scan: Volume, surface: Surface, traces: Sequence[Trace]) -> None:
        self.scan = scan
        structure = surface.box
        box = scan.box
        if not structure.is_empty:
            box &= structure.grown(0.45 * (structure.shape * scan.spacing_mm).max() / scan.spacing_mm)
        cell_mm = (np.prod(box.shape * scan.spacing_mm) / CELLS) ** (1 / 3)
        self._step = np.maximum(1, np.rint(cell_mm / scan.spacing_mm)).astype(int)
        self.box, self._cell_mm = box, self._step * scan.spacing_mm
        cells = tuple(map(slice, box.low, box.high, self._step))
        axes = [np.arange(side.start, side.stop, side.step) for side in cells]
        self._inside = inside = surface.sample(axes) > 0

        width_mm = float(self._cell_mm.min())
        unseen_mm = np.minimum(distance_to_planes_mm(scan, axes, traces), np.max(inside.shape * self._cell_mm) / 6)
        self._open = np.minimum(1, unseen_mm / width_mm)
        if not inside.any():
            self.wrong = unseen_mm / (2 * unseen_mm.max() + 1e-6)
            return
        inward, outward = (near_distance_mm(side, self._cell_mm, 10 * width_mm) for side in (~inside, inside))
        depth_mm = inward - outward - np.where(inside, 0.5, -0.5) * width_mm
        logits = geometric_logits(depth_mm, unseen_mm, 0.1 * width_mm)
        witnessed = unseen_mm < 0.6 * width_mm if traces else np.ones_like(inside)
        logits += self._evidence(cleaned(scan.array[cells]), witnessed, depth_mm)
        belief = special.expit(logits) * dilate(parts_at((logits > -2) | inside, np.argwhere(inside)), 1)
        self.wrong = np.where(inside, 1 - belief, belief) * self._open

    @property
    def settled(self) -> bool:
        """Whether so little is expected to be wrong that another plane would not pay."""
        return bool(self.wrong.sum() < SETTLED_SHARE * np.count_nonzero(self._inside))

    def at(self, points: np.ndarray) -> np.ndarray:
        """From 0 to 1 at (n, 3) RAS points: twice the chance of being wrong, averaged over the cells around."""
        cells = (self.scan.to_voxels(points) - self.box.low) / self._step
        return np.minimum(2 * ndimage.map_coordinates(self._blurred, cells.T, np.float32, order=1), 1)

    @cached_property
    def _blurred(self) -> np.ndarray:
        """Single cells at the surface would only show how it cuts the lattice."""
        return ndimage.gaussian_filter(self.wrong, 1.2 * self._cell_mm.max() / self._cell_mm) * self._open

    def best_plane(self) -> Plane:
        """The plane through the most error, with thick errors counting more than thin ones."""
        width_mm = float(self._cell_mm.min())
        signed = np.where(self._inside, -self.wrong, self.wrong)
        weights = (self.wrong * np.abs(ndimage.gaussian_filter(signed, 1.5 * width_mm / self._cell_mm))).ravel() + 1e-12
        cumulative = np.cumsum(weights, dtype=float)
        drawn = np.searchsorted(cumulative, (np.arange(VOTES) + 0.5) / VOTES * cumulative[-1])
        points = self.scan.to_ras(self.box.low + np.transpose(np.unravel_index(drawn, signed.shape)) * self._step)
        middle = points.mean(0)
        normals = _hemisphere(DIRECTIONS)
        heights = normals @ (points - middle).T / width_mm
        half = int(np.abs(heights).max()) + 8
        bins = np.rint(heights).astype(int) + half + (2 * half + 1) * np.arange(DIRECTIONS)[:, None]
        counts = np.bincount(bins.ravel(), minlength=DIRECTIONS * (2 * half + 1)).reshape(DIRECTIONS, -1)
        scores = ndimage.gaussian_filter1d(counts.astype(float), 1.5)
        direction, offset = np.unravel_index(scores.argmax(), scores.shape)
        near = np.abs(heights[direction] - (offset - half)) < 2
        plane = Plane(middle + (offset - half) * width_mm * normals[direction], normals[direction])
        return Plane(plane.lift(plane.flatten(points[near].mean(0))), plane.normal) if near.any() else plane

    def _evidence(self, intensities: np.ndarray, witnessed: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
        """The log-likelihood ratio of each cell's intensity, from cells whose side is known."""
        width_mm = self._cell_mm.min()
        inside = intensities[witnessed & (depth_mm > 0.6 * width_mm)]
        outside = intensities[witnessed & (depth_mm < -0.6 * width_mm) & (depth_mm > -8 * width_mm)]
        if min(len(inside), len(outside)) < 10:
            return np.zeros_like(intensities)
        edges = np.unique([np.quantile(group, np.linspace(0, 1, BINS // 2 + 1)) for group in (inside, outside)])
        edges = (edges[1:] + edges[:-1]) / 2
        shares = [
            np.bincount(np.searchsorted(edges, group), minlength=len(edges) + 1) / len(group)
            for group in (inside, outside)
        ]
        ratios = np.log((shares[0] + 3e-4) / (shares[1] + 3e-4))
        return ratios[np.searchsorted(edges, intensities)]


def _hemisphere(count: int) -> np.ndarray:
    """The three axes, then unit vectors along a golden spiral."""
    heights = (np.arange(count - 3) + 0.5) / (count - 3)
    angles = np.arange(count - 3) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    return np.vstack([np.eye(3)[::-1], np.transpose([radii * np.cos(angles), radii * np.sin(angles), heights])])
