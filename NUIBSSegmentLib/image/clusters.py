"""Splits voxels into the groups that lie far apart, so that each can be worked on in a small box of its own."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from .box import Box
from .crop import Crop

ALL_NEIGHBOURS = np.ones((3, 3, 3), bool)
PIECE_CELL_VOXELS, MASK_CELL_VOXELS = 4, 16
LEAST_LINK_VOXELS = 10


def length_mm(voxels: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The longest side of the box around (n, 3) voxels, from centre to centre."""
    return float((np.ptp(voxels, axis=0) * spacing_mm).max())


def pieces_of(voxels: np.ndarray, spacing_mm: np.ndarray) -> list[np.ndarray]:
    """The single strokes among (n, 3) painted voxels. A gap of a few voxels does not end one."""
    if not len(voxels):
        return []
    cells = voxels // _cell_shape(PIECE_CELL_VOXELS, spacing_mm)
    box, occupied = Crop.of_voxels(cells)
    labels, count = ndimage.label(occupied, ALL_NEIGHBOURS)
    numbers = Crop(box, labels).at(cells)
    return [voxels[numbers == number] for number in range(1, count + 1)]


def clusters_of(voxels: np.ndarray, spacing_mm: np.ndarray) -> list[np.ndarray]:
    """The groups of strokes that are nearer to each other than they are long, the largest first."""
    if not (pieces := pieces_of(voxels, spacing_mm)):
        return []
    reaches_mm = [max(LEAST_LINK_VOXELS * spacing_mm.min(), length_mm(piece, spacing_mm) / 2) for piece in pieces]
    boxes = [Box.around(piece).grown(reach / spacing_mm) for piece, reach in zip(pieces, reaches_mm, strict=True)]
    starts_before_end = (np.array([box.low for box in boxes])[:, None] < [box.high for box in boxes]).all(-1)
    count, numbers = connected_components(starts_before_end & starts_before_end.T)
    clusters = [np.vstack([pieces[index] for index in np.flatnonzero(numbers == number)]) for number in range(count)]
    return sorted(clusters, key=len, reverse=True)


def mask_clusters(mask: Crop, spacing_mm: np.ndarray) -> list[Crop]:
    """The groups of a mask's parts that wide gaps separate, the largest first."""
    if mask.box.is_empty:
        return []
    cell, occupied = _cell_shape(MASK_CELL_VOXELS, spacing_mm), mask.array
    for axis, side in enumerate(cell):
        layers = np.split(occupied, np.arange(side, occupied.shape[axis], side), axis)
        occupied = np.stack([layer.any(axis) for layer in layers], axis)
    labels, count = ndimage.label(occupied, ALL_NEIGHBOURS)
    if count == 1:
        return [mask]
    clusters = []
    for number, cells in enumerate(ndimage.find_objects(labels), 1):
        low, high = np.transpose([(side.start, side.stop) for side in cells]) * cell
        box = Box(low, high).shifted(mask.box.low)
        clusters.append(Crop(box, mask.over(box) & np.kron(labels[cells] == number, np.ones(cell, bool))).trimmed())
    return sorted(clusters, key=lambda cluster: -cluster.voxel_count)


def nearest_cluster(mask: Crop, box: Box, spacing_mm: np.ndarray) -> Crop:
    """The one of `mask_clusters` that lies nearest to a box. The mask must not be empty."""
    return min(mask_clusters(mask, spacing_mm), key=lambda cluster: box.gap_voxels(cluster.box))


def _cell_shape(side_voxels: int, spacing_mm: np.ndarray) -> np.ndarray:
    """Roughly a cube, with that many of the finest voxels along a side."""
    return np.maximum(1, np.rint(side_voxels * spacing_mm.min() / spacing_mm)).astype(int)
