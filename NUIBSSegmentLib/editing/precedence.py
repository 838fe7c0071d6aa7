"""What a list of inputs says about single voxels and points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..cascade.marks import NO_MARKS, Marks
from ..contours.fitting import labelled_points
from ..contours.trace import Trace, merge_coplanar
from ..image.box import Box
from ..image.crop import Crop
from ..image.volume import Grid
from .inputs import Automatic, Contours, Input, Limit, Start, Stroke


def since_start(edits: Sequence[Input]) -> list[Input]:
    """A starting mask, or an automatic result, replaces all that came before it."""
    starts = [index for index, edit in enumerate(edits) if isinstance(edit, Start | Automatic)]
    return list(edits[max(starts, default=0) :])


def begins_with_contours(edits: Sequence[Input]) -> bool:
    """Whether curves, not a stroke, a mask or a model, first showed the structure."""
    for edit in since_start(edits):
        if isinstance(edit, Automatic):
            return False
        if isinstance(edit, Contours) and edit.curves:
            return True
        if isinstance(edit, Start) and not edit.mask.box.is_empty or isinstance(edit, Stroke) and edit.foreground:
            return False
    return False


def limit_of(edits: Sequence[Input]) -> Crop | None:
    def both(a: Crop, b: Crop) -> Crop:
        return Crop(a.box & b.box, a.over(a.box & b.box) & b.over(a.box & b.box))

    masks = [edit.mask for edit in edits if isinstance(edit, Limit)]
    return reduce(both, masks) if masks else None


def traces_of(edits: Sequence[Input], grid: Grid) -> list[Trace]:
    drawn = [(edit.plane, edit.curves) for edit in since_start(edits) if isinstance(edit, Contours)]
    return [Trace(plane, curves, grid.spacing_mm.min()) for plane, curves in merge_coplanar(drawn, grid)]


def painted_marks(edits: Sequence[Input], grid: Grid) -> Marks:
    """Where strokes overlap, the later one counts."""
    strokes = [edit for edit in reversed(edits) if isinstance(edit, Stroke)]
    if not strokes:
        return NO_MARKS
    voxels = np.vstack([stroke.voxels for stroke in strokes])
    first = np.unique(_numbers(voxels, grid), return_index=True)[1]
    foreground = np.repeat([stroke.foreground for stroke in strokes], [len(stroke.voxels) for stroke in strokes])
    return Marks(voxels[first[foreground[first]]], voxels[first[~foreground[first]]])


def traced_marks(traces: Sequence[Trace], grid: Grid, box: Box) -> Marks:
    """The voxels of `box` along the planes, except those so near a curve that their side is open."""
    groups = []
    for trace in traces:
        points, depths_mm = labelled_points(trace, grid, box & grid.box, most_a_side=110)
        voxels = grid.nearest_voxels(points)
        slip_mm = np.linalg.norm(grid.to_ras(voxels) - points, axis=1)
        groups.append(Marks(voxels[depths_mm > slip_mm], voxels[depths_mm < -slip_mm]))
    return Marks.join(groups)


def without(voxels: np.ndarray, others: np.ndarray, grid: Grid) -> np.ndarray:
    return voxels[~np.isin(_numbers(voxels, grid), _numbers(others, grid), kind="sort")]


def _numbers(voxels: np.ndarray, grid: Grid) -> np.ndarray:
    return np.asarray(np.ravel_multi_index(tuple(voxels.T), grid.shape))
