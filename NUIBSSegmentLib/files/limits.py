"""How large a scan may be."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ..errors import InputError

MOST_VOXELS = 2**31


def check_size(sides: Iterable[int], name: object) -> None:
    if (voxels := math.prod(sides)) > MOST_VOXELS:
        raise InputError(f"{name} claims {voxels:,} voxels, and the limit is {MOST_VOXELS:,}. Crop it first.")
