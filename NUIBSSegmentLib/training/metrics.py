"""How well a mask matches the truth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..image.crop import Crop
from ..image.morphology import erode
from ..image.volume import Grid


class Scores(NamedTuple):
    """Surface Dice allows the longest side of a voxel. Fallout is the share of the scan's background that is taken."""

    dice: float
    jaccard: float
    hausdorff_mm: float
    surface_dice: float
    recall: float
    fallout: float


def scores_of(mask: Crop, truth: Crop, grid: Grid) -> Scores:
    """All metrics of one mask. The truth must not be empty."""
    found, true = np.count_nonzero(mask.array), np.count_nonzero(truth.array)
    shared = np.count_nonzero(mask.over(truth.box) & truth.array)
    gaps_mm = np.array([np.inf])
    if found:
        ours, theirs = (grid.to_ras(_boundary(side)) for side in (mask, truth))
        gaps_mm = np.r_[KDTree(ours).query(theirs)[0], KDTree(theirs, compact_nodes=False).query(ours)[0]]
    return Scores(
        float(2 * shared / (found + true)),
        float(shared / (found + true - shared)),
        float(gaps_mm.max()),
        float(np.mean(gaps_mm <= 1.001 * grid.spacing_mm.max())),
        float(shared / true),
        float((found - shared) / (np.prod(grid.shape) - true)),
    )


def _boundary(mask: Crop) -> np.ndarray:
    """The voxels with a face towards the outside."""
    array = mask.over(box := mask.box.grown(1))
    inner = np.all([erode(array, radii) for radii in np.eye(3)], 0)
    return Crop(box, array & ~inner).voxels()
