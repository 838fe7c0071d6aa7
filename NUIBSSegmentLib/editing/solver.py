"""Takes a state and new inputs to the next state."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..cascade.marks import NO_VOXELS, Marks
from ..cascade.model_file import FilePath
from ..cascade.stages import Stages
from ..contours.fitting import bend_to, fit_shape, pins_of
from ..contours.shape import Shape
from ..contours.trace import are_coplanar
from ..errors import InputError, MissingPackagesError
from ..image.box import Box
from ..image.crop import Crop
from ..image.morphology import dilate
from ..image.volume import Volume
from ..surface.deform import refit
from ..surface.drag import drag
from ..surface.fit import fit_mask, fit_scores, signed_distance
from ..surface.pin import Pins, pin
from .inputs import Automatic, Contours, Drag, Input, Limit, Smooth, Start, Stroke
from .precedence import begins_with_contours, limit_of, painted_marks, since_start, traced_marks, traces_of
from .state import State

if TYPE_CHECKING:
    from ..cascade.cascades import Cascade, DenseCascade

Progress = Callable[[str], None]
NO_SITE_MODEL = "Segmenting automatically needs a model from 'nuibs train'. Choose one."


class Solver:
    """The modules that need torch are imported only when an input needs them."""

    def __init__(self, scan: Volume, model: FilePath | None, device: str, follow_image: bool, stages: Stages) -> None:
        self.scan, self.model, self.device, self.follow_image, self.stages = scan, model, device, follow_image, stages

    def use(self, scan: Volume, model: FilePath | None) -> Solver:
        return Solver(scan, model, self.device, self.follow_image, self.stages)

    @cached_property
    def cascade(self) -> Cascade:
        try:
            from ..cascade.cascades import load_cascade
        except (ImportError, OSError) as error:
            raise MissingPackagesError from error
        return load_cascade(self.model, self.scan, self.device, self.stages)

    def run(self, state: State, done: list[Input], batches: list[list[Input]], progress: Progress) -> State:
        """The state after each batch of inputs in turn. `state` is the result of the inputs in `done`.

        A structure that began with contours is rebuilt from all of them whenever one arrives, so their order and
        grouping do not matter. Its other inputs are then applied again.
        """
        edits = list(itertools.chain(done, *batches))
        traced = [n for n, batch in enumerate(batches) if any(isinstance(edit, Contours) for edit in batch)]
        if traced and begins_with_contours(edits):
            done, batches = list(itertools.chain(done, *batches[: traced[-1] + 1])), batches[traced[-1] + 1 :]
            state = self._rebuild(done, progress)
        for batch in batches:
            state, done = self._advance(state, done, batch, progress), done + batch
        return state

    def _rebuild(self, edits: list[Input], progress: Progress) -> State:
        progress("Interpolating the contours")
        contours: list[Input] = [edit for edit in since_start(edits) if isinstance(edit, Contours)]
        traces, state = traces_of(contours, self.scan), State.empty(self.scan)
        if not all(trace.is_empty for trace in traces):
            shape, classifier = Shape(traces, self.scan), self._image_follower()
            if classifier and not (shape.box & self.scan.box).is_empty:
                from .following import follow_image

                surface = fit_scores(self.scan, follow_image(classifier, self.scan, shape, progress))
            else:
                surface = fit_shape(shape)
            surface = pin(surface, pins_of(traces, self.scan, shape.box))
            state = State(surface, NO_VOXELS, classifier.device.type if classifier else "cpu")
        others = [edit for edit in since_start(edits) if isinstance(edit, Stroke | Drag)]
        limits: list[Input] = [edit for edit in edits if isinstance(edit, Limit)]
        overruling = [edit for edit in edits[edits.index(others[0]) :] if edit in contours] if others else []
        return self._advance(state, contours + limits, [*others, *overruling], progress)

    def _advance(self, state: State, done: list[Input], batch: list[Input], progress: Progress) -> State:
        """Strokes that came in a row are answered together, and the other inputs one by one."""
        limit = limit_of(done + batch)
        for _, run in itertools.groupby((edit for edit in batch if not isinstance(edit, Limit)), type):
            edits: list[Input] = list(run)
            for edit in edits:
                if isinstance(edit, Start):
                    progress("Fitting the surface")
                    state = State.showing(edit.mask, fit_mask(self.scan, edit.mask), state.device)
                elif isinstance(edit, Automatic):
                    state = self._find(since_start(batch), limit, progress)
                elif isinstance(edit, Drag):
                    state = state.edited(drag(state.surface, edit.start, edit.end, edit.radius_mm))
                elif isinstance(edit, Smooth):
                    state = State(state.surface, NO_VOXELS, state.device)
            if isinstance(edits[0], Stroke):
                state = self._paint(state, done, painted_marks(edits, self.scan), limit, progress)
            elif isinstance(edits[0], Contours):
                state = self._retrace(state, done + edits, edits, progress)
            done = done + edits
        return self._confine(state, limit) if limit else state

    def _find(self, batch: list[Input], limit: Crop | None, progress: Progress) -> State:
        """A site's model looks unaided, unless strokes that came with the request show it where."""
        if any(isinstance(edit, Stroke) and edit.foreground for edit in batch):
            return State.empty(self.scan)
        if not (cascade := self.cascade).cohort:
            raise InputError(NO_SITE_MODEL)
        from .painting import first_surface

        return State(first_surface(cascade, self.scan, limit, progress), NO_VOXELS, cascade.device.type)

    def _paint(
        self,
        state: State,
        done: list[Input],
        latest: Marks,
        limit: Crop | None,
        progress: Progress,
        traced: bool = False,
    ) -> State:
        if limit:
            latest = Marks(latest.inside[limit.at(latest.inside)], latest.outside)
        if not len(latest.inside) and (state.mask.box.is_empty or not len(latest.outside)):
            return state
        cascade = self.cascade
        from .painting import paint

        return paint(cascade, self.scan, state, since_start(done), latest, limit, progress, traced)

    def _retrace(self, state: State, edits: list[Input], new: list[Input], progress: Progress) -> State:
        """Bring a structure that strokes or a mask made onto new contours."""
        scan, surface, traces = self.scan, state.surface, traces_of(edits, self.scan)
        planes = [edit.plane for edit in new if isinstance(edit, Contours)]
        latest = [trace for trace in traces if any(are_coplanar(trace.plane, plane, scan) for plane in planes)]
        around = surface.box | Box.around(scan.to_voxels(np.vstack([trace.outline for trace in traces])))
        if around.is_empty:
            return state
        if self._image_follower():  # what the new planes contradict acts as a stroke
            inside, outside = traced_marks(latest, scan, around)
            wrong = Marks(inside[~state.mask.at(inside)], outside[state.mask.at(outside)])
            surface = self._paint(state, edits, wrong, None, progress, traced=True).surface
        for trace in latest:
            progress("Bending the surface")
            surface = bend_to(surface, trace)
        earlier = pins_of([trace for trace in traces if trace not in latest], scan, around)
        honoured = earlier.met_by(state.surface)
        return state.edited(pin(surface, Pins.join([honoured, pins_of(latest, scan, around)])))

    def _image_follower(self) -> DenseCascade | None:
        try:
            cascade = self.cascade if self.follow_image else None
        except MissingPackagesError:
            return None
        return cascade if cascade and cascade.reads_strokes else None

    def _confine(self, state: State, limit: Crop) -> State:
        """Bend the surface back where it leaves the limit. The mask is cut there exactly."""
        box = state.mask.box.grown(3) & self.scan.box
        mask, allowed = state.mask.over(box), limit.over(box)
        beyond = mask & ~allowed
        if not beyond.any():
            return state
        if not (mask & allowed).any():
            return State.empty(self.scan)
        field = np.minimum(state.surface.sample(box.axes()), signed_distance(allowed, self.scan.spacing_mm))
        surface = refit(state.surface, Crop(box, field), dilate(beyond, 2))
        return State.showing(Crop(box, mask & allowed), surface, state.device)
