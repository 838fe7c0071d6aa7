"""What an input must satisfy, whether it comes from a caller or from a file."""

from __future__ import annotations

import numpy as np

from ..contours.trace import check_curve
from ..errors import InputError
from ..image.crop import Crop
from ..image.plane import Plane
from ..image.volume import Grid, as_points
from .inputs import Automatic, Contours, Drag, Input, Limit, Smooth, Start, Stroke

LONGEST_DRAG_MM = 100_000


def checked(edit: Input, scan: Grid) -> Input:
    """A copy that shares no points with the caller."""
    match edit:
        case Stroke():
            voxels = as_points(edit.voxels, "A stroke's voxels")
            if not (held := scan.box.holds(voxels)).any():
                raise InputError("The stroke has no voxel inside the scan. Paint it on the scan.")
            return Stroke(voxels[held].astype(int), bool(edit.foreground))
        case Contours():
            plane = Plane(edit.plane.origin, edit.plane.normal)
            curves = [as_points(curve, "A curve's points") for curve in edit.curves]
            for number, curve in enumerate(curves, 1):
                check_curve(plane, curve, scan, f"Curve {number}")
            return Contours(plane, curves)
        case Drag():
            start, end = (as_points(point, "A drag's points").reshape(3) for point in (edit.start, edit.end))
            if not 0 < edit.radius_mm < LONGEST_DRAG_MM:
                raise InputError(f"A drag's radius must be a positive number of millimetres, not {edit.radius_mm}.")
            if np.abs([start, end] - scan.to_ras([0, 0, 0])).max() > LONGEST_DRAG_MM:
                raise InputError("The drag lies far outside the scan. Give its points in RAS millimetres.")
            return Drag(start, end, float(edit.radius_mm))
        case Start() | Limit():
            return type(edit)(checked_mask(edit.mask, scan))
        case Smooth() | Automatic():
            return edit
    raise TypeError(edit)


def checked_mask(mask: Crop, scan: Grid) -> Crop:
    box = mask.box & scan.box
    return Crop(box, mask.over(box)).trimmed()
