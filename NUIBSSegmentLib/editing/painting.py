"""Strokes to a surface, through the cascade."""

from __future__ import annotations

import numpy as np

from ..cascade.cascades import Cascade
from ..cascade.device import one_blas_thread
from ..cascade.marks import NO_MARKS, Marks
from ..cascade.search import Progress
from ..contours.fitting import pins_of
from ..image.box import Box
from ..image.crop import Crop
from ..image.morphology import dilate, parts_at
from ..image.volume import Volume
from ..surface.deform import refit
from ..surface.fit import fit_scores
from ..surface.pin import Pins, pin
from ..surface.surface import Surface
from .inputs import Drag, Input, Limit, Stroke
from .precedence import painted_marks, traced_marks, traces_of, without
from .state import State

STROKE_HALO_VOXELS = 3
REACH_MM = 10
"""A correction changes nothing farther than this from its stroke and from the change connected to that."""
OPENING_STROKES = 6
OPENING_CONTRADICTS = 0.1


@one_blas_thread()
def paint(
    cascade: Cascade,
    scan: Volume,
    state: State,
    done: list[Input],
    latest: Marks,
    limit: Crop | None,
    progress: Progress,
    from_contours: bool,
) -> State:
    """The first result if there is none yet, and otherwise a correction that leaves the rest alone."""
    traces, new = traces_of(done, scan), np.vstack(latest)
    around = state.surface.box | Box.around(new)
    around = around.grown(around.shape.max() / 2)

    def honoured(earlier: Marks) -> Marks:
        """Without the voxels that a later input has overruled."""
        inside, outside = (without(voxels, new, scan) for voxels in earlier)
        return Marks(inside[state.mask.at(inside)], outside[~state.mask.at(outside)])

    painted = Marks.join([honoured(painted_marks(done, scan)), latest])
    marks = Marks.join([painted, honoured(traced_marks(traces, scan, around))])
    if afresh := state.mask.box.is_empty or _is_opening(state, done, latest):
        surface, changed = first_surface(cascade, scan, limit, progress, marks), scan.box
    else:
        target, reach = cascade.correct(scan, state.surface, marks, latest, progress, from_contours)
        for edit in done:
            if isinstance(edit, Drag):
                _spare(edit, Crop(target.box, reach), new, scan)
        surface = refit(state.surface, target, reach, cascade.stages.deformation_steps)
        changed = Crop(target.box, reach).trimmed().box.grown(8)
    traced = pins_of(traces, scan, around)
    traced = traced.only(changed.holds(traced.voxels)).met_by(state.surface)
    traced = traced.only(~_halo(new, scan).at(np.rint(traced.voxels).astype(int)))
    pins = Pins.join([Pins.at(painted.inside, 1), Pins.at(painted.outside, -1), traced])
    edited = state.edited(pin(surface, pins.only(changed.holds(pins.voxels))))
    edited = State(edited.surface, without(edited.exceptions, new, scan), cascade.device.type)
    return edited if afresh else _without_strays(edited, state.mask, new, scan)


@one_blas_thread()
def first_surface(
    cascade: Cascade, scan: Volume, limit: Crop | None, progress: Progress, marks: Marks = NO_MARKS
) -> Surface:
    bounds, stages = limit.box.grown(4) & scan.box if limit else scan.box, cascade.stages
    local = Marks(*(voxels[bounds.holds(voxels)] - bounds.low for voxels in marks))
    box, field = cascade.find(scan.cropped(bounds), local, progress)
    if not (field > 0).any():
        return Surface.empty(scan)
    return fit_scores(scan, Crop(box.shifted(bounds.low), field), stages.uniform_knots, stages.deformation_steps)


def _is_opening(state: State, done: list[Input], latest: Marks) -> bool:
    """Early strokes that contradict next to nothing are no corrections. They tell more about the whole structure."""
    if len(done) >= OPENING_STROKES or not all(isinstance(edit, Stroke | Limit) for edit in done):
        return False
    return bool(np.mean(np.r_[~state.mask.at(latest.inside), state.mask.at(latest.outside)]) < OPENING_CONTRADICTS)


def _without_strays(state: State, before: Crop, painted: np.ndarray, scan: Volume) -> State:
    """Fitting the spline can break a thin change into pieces. Those that end far from the stroke's are taken back."""
    box = state.mask.box | before.box | Box.around(painted)
    stroke = Crop.of_voxels(painted)
    box, changed = Crop(box, (state.mask.over(box) != before.over(box)) | stroke.over(box)).trimmed()
    near = dilate(parts_at(changed, painted - box.low), REACH_MM / np.sqrt(3) / scan.spacing_mm)
    if not len(strays := Crop(box, changed & ~near).voxels()):
        return state
    flipped = np.vstack([without(state.exceptions, strays, scan), without(strays, state.exceptions, scan)])
    return State(state.surface, flipped, state.device)


def _halo(voxels: np.ndarray, scan: Volume) -> Crop:
    """Where a new stroke overrules earlier drags and contours."""
    radii = STROKE_HALO_VOXELS * scan.spacing_mm.min() / scan.spacing_mm
    box = Box.around(voxels).grown(radii)
    return Crop(box, dilate(Crop.of_voxels(voxels).over(box), radii))


def _spare(earlier: Drag, reach: Crop, painted: np.ndarray, scan: Volume) -> None:
    """Take the place of a drag out of `reach`, except right around the voxels that the user paints there."""
    path = scan.to_voxels(np.linspace(earlier.start, earlier.end, 8))
    box = Box.around(path).grown(earlier.radius_mm / scan.spacing_mm) & reach.box
    voxels = Crop(box, reach.over(box)).voxels()
    if len(voxels):
        near_drag = np.linalg.norm((voxels[:, None] - path) * scan.spacing_mm, axis=2).min(1) < earlier.radius_mm
        reach.array[tuple((voxels[near_drag & ~_halo(painted, scan).at(voxels)] - reach.box.low).T)] = False
