"""The voxels that inputs on a plane put inside the structure and outside it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..cascade.marks import Marks
from ..contours.fitting import labelled_points
from ..contours.trace import Trace
from ..image.box import Box
from ..image.crop import Crop
from ..image.plane import Plane
from ..image.volume import Grid
from .inputs import Rectangle

RIM_VOXELS = 2
EVERY_VOXEL = 600
"""As `most_a_side`, enough to skip no voxel of a usual slice."""


def traced_marks(traces: Sequence[Trace], grid: Grid, box: Box, most_a_side: int = 110, clear_mm: float = 0) -> Marks:
    """The voxels of `box` along the planes, except those so near a curve that their side is open.

    :param most_a_side: on a larger plane only every few voxels are taken.
    :param clear_mm: how much further from the curves they must lie.
    """
    groups = []
    for trace in traces:
        points, depths_mm = labelled_points(trace, grid, box & grid.box, most_a_side)
        voxels = grid.nearest_voxels(points)
        open_mm = np.linalg.norm(grid.to_ras(voxels) - points, axis=1) + clear_mm
        groups.append(Marks(voxels[depths_mm > open_mm], voxels[depths_mm < -open_mm]))
    return Marks.join(groups)


def rectangle_marks(rectangle: Rectangle, grid: Grid) -> Marks:
    """The voxels within a rectangle, and those of a rim around it."""
    voxel_mm = grid.spacing_mm.min()
    trace = Trace(Plane.through(rectangle.corners), [rectangle.corners], voxel_mm)
    box = Box.around(grid.to_voxels(rectangle.corners)).grown(RIM_VOXELS + 1) & grid.box
    points, depths_mm = labelled_points(trace, grid, box, EVERY_VOXEL)
    voxels = grid.nearest_voxels(points)
    within, with_rim = (Crop.of_voxels(voxels[depths_mm > -mm]) for mm in (0, RIM_VOXELS * voxel_mm))
    return Marks(within.voxels(), with_rim.without(within).voxels())
