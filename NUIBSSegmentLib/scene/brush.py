"""The voxels under a brush that moves along a polyline."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..contours.trace import thickness_mm
from ..errors import InputError
from ..image.box import Box
from ..image.plane import Plane
from ..image.volume import Grid

LARGEST_RADIUS_MM = 100
MOST_STEPS = 200_000


def along(points: np.ndarray, step: float) -> np.ndarray:
    """Points at most `step` apart on a polyline."""
    reached = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    if reached[-1] > MOST_STEPS * step:
        raise InputError("The stroke is far longer than the scan. Paint it on the scan.")
    stops = np.linspace(0, reached[-1], int(reached[-1] / step) + 2)
    return np.transpose([np.interp(stops, reached, coordinate) for coordinate in points.T])


def brushed(grid: Grid, points: np.ndarray, radius_mm: float, plane: Plane | None) -> np.ndarray:
    """(n, 3) voxels of the grid. On a plane the brush is a disc, one voxel thick; without one it is a ball."""
    if not len(points) or not 0 <= radius_mm <= LARGEST_RADIUS_MM:
        raise InputError(f"A stroke needs at least one point, and a radius from 0 to {LARGEST_RADIUS_MM} mm.")
    step_mm = grid.spacing_mm.min() / 2
    path = along(plane.project(points) if plane else points, step_mm)
    reach_voxels = radius_mm * np.linalg.norm(
        (plane.axes if plane else np.eye(3)) @ grid.ras_to_voxel[:3, :3].T, axis=0
    )
    found = [np.floor(grid.to_voxels(path) + 0.5001).astype(int)]
    for piece in np.array_split(path, len(path) // max(32, int(2 * radius_mm / step_mm)) + 1):
        voxels = (Box.around(grid.to_voxels(piece)).grown(reach_voxels) & grid.box).voxels().reshape(-1, 3)
        centres = grid.to_ras(voxels)
        if plane:
            upwards = np.sign(max(plane.normal @ grid.voxel_to_ras[:3, :3], key=abs))
            layer = np.abs(upwards * plane.distance_mm(centres) / thickness_mm(plane, grid) - 1e-4) <= 0.5
            voxels, centres = voxels[layer], plane.project(centres[layer])
        found.append(voxels[np.isfinite(KDTree(piece).query(centres, distance_upper_bound=radius_mm)[0])])
    voxels = np.vstack(found)
    numbers = np.unique(np.ravel_multi_index(tuple(voxels[grid.box.holds(voxels)].T), grid.shape))
    return np.transpose(np.unravel_index(numbers, grid.shape))
