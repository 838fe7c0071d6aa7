"""The eraser, which withdraws whole strokes, boxes and curves."""

from __future__ import annotations

import numpy as np

from ..contours.retracing import merge_coplanar
from ..contours.trace import are_coplanar, resampled
from ..editing.inputs import Contours, Rectangle, Stroke
from ..editing.job import InputId
from ..editing.precedence import since_start
from ..image.crop import Crop
from ..image.plane import Plane
from ..segmenter import Segmenter


def erase(segmenter: Segmenter, under: Crop, plane: Plane | None) -> int:
    """Withdraw what has a voxel `under` the brush. With a `plane`, only its contours count, and its being empty too.

    Returns how many inputs that affected.
    """
    scan, affected = segmenter.volume, 0

    def is_touched(curve: np.ndarray) -> bool:
        return bool(under.at(scan.nearest_voxels(resampled(curve, scan.spacing_mm.min() / 2))).any())

    living, standing = since_start(list(segmenter.inputs.values())), standing_curves(segmenter)
    for handle, given in segmenter.inputs.items():
        match given if given in living else None:
            case Stroke(voxels) if under.at(voxels).any():
                segmenter.remove(handle)
            case Rectangle(corners) if is_touched(corners):
                segmenter.remove(handle)
            case Contours(own_plane, curves) if handle in standing and (
                not plane or are_coplanar(own_plane, plane, scan)
            ):
                kept = [curves[number] for number in standing[handle] if not is_touched(curves[number])]
                if len(kept) == len(standing[handle]) and (curves or not plane):
                    continue
                drop_retraced_curves(segmenter, own_plane)
                segmenter.replace(handle, curves=kept) if kept else segmenter.remove(handle)
            case _:
                continue
        affected += 1
    return affected


def standing_curves(segmenter: Segmenter) -> dict[InputId, list[int]]:
    """For each contour input that still says something, the numbers of its curves that no later one has replaced."""
    living = since_start(list(segmenter.inputs.values()))
    drawn = {
        handle: given for handle, given in segmenter.inputs.items() if isinstance(given, Contours) and given in living
    }
    merged = merge_coplanar([(given.plane, given.curves) for given in drawn.values()], segmenter.volume)
    curves = {id(curve) for _, on_plane in merged for curve in on_plane}
    numbers = {
        handle: [n for n, curve in enumerate(given.curves) if id(curve) in curves] for handle, given in drawn.items()
    }
    empty = [plane for plane, on_plane in merged if not on_plane]

    def clears_its_plane(given: Contours) -> bool:
        return not given.curves and any(are_coplanar(given.plane, plane, segmenter.volume) for plane in empty)

    return {handle: numbers[handle] for handle, given in drawn.items() if numbers[handle] or clears_its_plane(given)}


def drop_retraced_curves(segmenter: Segmenter, plane: Plane) -> dict[InputId, list[int]]:
    """Withdraw the replaced curves of a plane, which a change to the later ones would bring back.

    Returns what `standing_curves` gave before that.
    """
    standing = standing_curves(segmenter)
    for handle, given in segmenter.inputs.items():
        if isinstance(given, Contours) and are_coplanar(given.plane, plane, segmenter.volume):
            if handle not in standing:
                segmenter.remove(handle)
            elif len(standing[handle]) < len(given.curves):
                segmenter.replace(handle, curves=[given.curves[number] for number in standing[handle]])
    return standing
