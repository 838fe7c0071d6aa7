"""Where a mask runs into the faces of its window, and what to do about that."""

from __future__ import annotations

import numpy as np

from ..image.box import Box
from ..image.crop import Crop
from ..image.volume import Grid

CONTACT_SHARE = 0.03
"""Contact with a window's face counts once it is this share of the structure's typical cross-section."""
FADE_FROM = 0.75
"""As a share of the way from a window's centre to its faces."""


def contacts(part: Crop, window: Box, scan: Box, least_share: float = CONTACT_SHARE) -> list[np.ndarray]:
    """For each face of the window that a mask reaches, short of the scan's own faces, the (n, 3) voxels there."""
    found = []
    for axis in range(3) if not part.box.is_empty else ():
        for index, is_open in (
            (0, part.box.low[axis] == window.low[axis] > scan.low[axis]),
            (part.box.shape[axis] - 1, part.box.high[axis] == window.high[axis] < scan.high[axis]),
        ):
            if is_open and len(face := np.argwhere(part.array.take(index, axis))):
                areas = np.count_nonzero(part.array, axis=tuple({0, 1, 2} - {axis}))
                if len(face) > least_share * np.median(areas[areas > 0]):
                    found.append(np.insert(face, axis, index, 1) + part.box.low)
    return found


def widened(box: Box, around: list[np.ndarray], by_mm: float, scan: Grid) -> Box:
    """The box, reaching that far beyond the middle of each contact."""
    for voxels in around:
        box |= Box.around(np.median(voxels, axis=0)[None]).grown(by_mm / scan.spacing_mm)
    return box & scan.box


def rounded_off(field: Crop, window: Box, scan: Box, squareness: int = 2) -> Crop:
    """A field that ends in a curve short of the window's faces, where it would end in their straight edges.

    :param squareness: 2 keeps it within an ellipsoid, and a higher even number lets it further into the corners.
    """
    shares = []
    for axis, voxels in enumerate(field.box.axes()):
        low, high = window.low[axis], window.high[axis]
        share = np.float32((2 * voxels + 1 - low - high) / (high - low))
        is_open = np.where(share < 0, low > scan.low[axis], high < scan.high[axis])
        shares.append(np.where(is_open, share, share / 2))  # the scan's own faces may be reached
    k, j, i = np.ix_(*(share**squareness for share in shares))
    ceiling = (1 - (k + j + i) ** (1 / squareness)) / (1 - FADE_FROM) * 2 - 0.2
    return Crop(field.box, np.minimum(field.array, ceiling.clip(-1)))
