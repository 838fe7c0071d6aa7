"""What the reader of each format returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..image.volume import Grid

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
"""Its own inverse."""
MOST_VOXELS = 2**31


class Contents(NamedTuple):
    """A file's voxels as (k, j, i, layer), where they lie, and the text fields of its header."""

    layers: np.ndarray
    grid: Grid
    fields: dict[str, str]


def check_sides(sides: Sequence[int], name: object, layers: int = 1) -> None:
    """Refuse, before any voxel is read, a header whose (i, j, k, …) sides are not those of one 3D image that fits."""
    if (voxels := layers * math.prod(map(int, sides))) > MOST_VOXELS:
        raise InputError(f"{name} claims {voxels:,} voxels, and the limit is {MOST_VOXELS:,}. Crop it first.")
    if len(sides) < 3:
        raise InputError(f"{name} is a single slice. Give a 3D scan.")
    if max(sides[3:], default=1) > 1:
        raise InputError(f"{name} is a {len(sides)}D image ({'×'.join(map(str, sides))}). Give a single 3D volume.")
