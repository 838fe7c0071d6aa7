"""Makes a surface agree with traced planes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..image.box import Box
from ..image.crop import Crop
from ..image.morphology import dilate
from ..image.volume import Grid
from ..surface.deform import refit
from ..surface.fit import BAND_VOXELS, fit_field, signed_distance
from ..surface.pin import Pins
from ..surface.surface import Surface
from .shape import Shape, plane_points
from .trace import Trace

CELLS_A_KNOT = 1.8
LEAST_BLEND_VOXELS = 4
MOST_BLEND_VOXELS = 16


def fit_shape(shape: Shape) -> Surface:
    """The surface of an interpolated shape."""
    axes, distances_mm = shape.lattice
    spacing_mm = shape.grid.spacing_mm
    band_mm = max(2.5 * (axes[0][1] - axes[0][0]) * spacing_mm[0], BAND_VOXELS * spacing_mm.min())
    splines = np.maximum(6, np.divide(distances_mm.shape, CELLS_A_KNOT)).astype(int)
    return fit_field(shape.grid, axes, np.clip(distances_mm / np.float32(band_mm), -1, 1), splines)


def labelled_points(trace: Trace, grid: Grid, box: Box, most_a_side: int) -> tuple[np.ndarray, np.ndarray]:
    """(n, 3) RAS points across the plane within `box`, and how deep inside the curves each lies."""
    step_mm = max(0.9 * grid.spacing_mm.min(), (box.shape * grid.spacing_mm).max() / most_a_side)
    points = plane_points(trace.plane, grid, box, step_mm)
    return points, trace.depth_mm(points)


def pins_of(traces: Sequence[Trace], grid: Grid, box: Box) -> Pins:
    """The curves lie on the surface, and the rest of each plane keeps to its side.

    Where the field is flat, a value near zero can still be far from the surface, so pins also stand astride the curves.
    """
    groups, astride_mm = [], 0.45 * grid.spacing_mm.min()
    for trace in traces:
        points, depths_mm = labelled_points(trace, grid, box, most_a_side=40)
        clear = np.abs(depths_mm) > 2 * grid.spacing_mm.min()
        roomy = trace.depth_mm(trace.outline + 3 * astride_mm * trace.inward) > astride_mm  # not a sliver's
        astride = [trace.outline[roomy] + side * astride_mm * trace.inward[roomy] for side in (1, -1)]
        groups += [
            Pins.at(grid.to_voxels(trace.outline), 0),
            *map(Pins.at, map(grid.to_voxels, astride), (1, -1)),
            Pins(grid.to_voxels(points[clear]), np.sign(depths_mm[clear])),
        ]
    return Pins.join(groups)


def bend_to(surface: Surface, trace: Trace) -> Surface:
    """Move an existing surface onto one plane's curves. The move fades with distance, the sooner the smaller it is."""
    grid, plane = surface.grid, trace.plane
    voxel_mm = grid.spacing_mm.min()
    around = (surface.box | Box.around(grid.to_voxels(trace.outline))).grown(2) & grid.box
    points, wanted_mm = labelled_points(trace, grid, around, most_a_side=150)
    wrong = (surface.evaluate(points) > 0) != (wanted_mm > 0)
    if not wrong.any():
        return surface
    now = Trace(plane, surface.section(plane), voxel_mm)
    error_mm = np.abs(np.where(wanted_mm > 0, wanted_mm, now.depth_mm(points))[wrong]).max()
    blend_mm = float(np.clip(3 * error_mm, LEAST_BLEND_VOXELS * voxel_mm, MOST_BLEND_VOXELS * voxel_mm))
    box = Box.around(grid.to_voxels(points[wrong])).grown(blend_mm / grid.spacing_mm) & grid.box
    before, points = surface.sample(box.axes()), grid.to_ras(box.voxels())
    heights_mm = np.abs(plane.distance_mm(points))
    near = heights_mm < blend_mm
    traced_mm, present_mm = (np.clip(section.depth_mm(points[near]), -blend_mm, blend_mm) for section in (trace, now))
    shift_mm = np.zeros(box.shape, np.float32)
    shift_mm[near] = (traced_mm - present_mm) * (1 - (heights_mm[near] / blend_mm) ** 2) ** 2
    distances_mm = blend_mm * signed_distance(before > 0, grid.spacing_mm, blend_mm) + shift_mm
    reach = dilate(((distances_mm > 0) != (before > 0)) & (np.abs(shift_mm) > voxel_mm / 2), 2)
    return refit(surface, Crop(box, np.clip(distances_mm / (BAND_VOXELS * voxel_mm), -1, 1)), reach, steps=0)
