"""Takes a state and new inputs to the next state."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from ..cascade.marks import NO_MARKS, NO_VOXELS, Marks
from ..cascade.stages import Stages
from ..errors import InputError
from ..image.box import Box
from ..image.crop import Crop
from ..image.morphology import dilate
from ..image.volume import Volume
from ..surface.deform import refit
from ..surface.drag import drag
from ..surface.fit import fit_mask, fit_scores, signed_distance
from ..surface.pin import Pins, pin
from ..surface.surface import OUTSIDE
from .edits import Drag, Edit, Limit, Smooth, Start, Stroke
from .state import State

if TYPE_CHECKING:
    from ..cascade.classifier import Classifier


class Solver:
    def __init__(self, scan: Volume, model: str | os.PathLike[str] | None, device: str, stages: Stages) -> None:
        self.scan, self.model, self.device, self.stages = scan, model, device, stages

    @cached_property
    def classifier(self) -> Classifier:
        try:
            from ..cascade.classifier import Classifier  # torch loads only when a stroke needs it
        except (ImportError, OSError) as error:
            raise InputError(
                "Strokes need the packages torch and scikit-learn. Install them, then try again."
            ) from error
        return Classifier(self.model, self.device, self.stages)

    def advance(self, state: State, done: list[Edit], batch: list[Edit], progress: Callable[[str], None]) -> State:
        """Strokes that came in a row are answered together, and the other inputs one by one."""
        limit = _intersection([edit.mask for edit in done + batch if isinstance(edit, Limit)])
        done = list(done)
        for _, run in itertools.groupby((edit for edit in batch if not isinstance(edit, Limit)), type):
            edits: list[Edit] = list(run)
            if isinstance(edits[0], Stroke):
                state = self._paint(state, _since_start(done), edits, limit, progress)
            for edit in edits:
                if isinstance(edit, Start):
                    progress("Fitting the surface")
                    state = State.showing(edit.mask, fit_mask(self.scan, edit.mask), state.device)
                elif isinstance(edit, Drag):
                    state = state.edited(drag(state.surface, edit.start, edit.end, edit.radius_mm))
                elif isinstance(edit, Smooth):
                    state = State(state.surface, NO_VOXELS, state.device)
            done += edits
        return self._confine(state, limit) if limit else state

    def _paint(
        self, state: State, done: list[Edit], strokes: list[Edit], limit: Crop | None, progress: Callable[[str], None]
    ) -> State:
        latest = self._marks(strokes, limit)
        earlier = self._marks(done, limit)
        inside, outside = (self._without(voxels, np.vstack(latest)) for voxels in earlier)
        marks = Marks.join([Marks(inside[state.mask.at(inside)], outside[~state.mask.at(outside)]), latest])
        if not len(latest.inside) and (state.mask.box.is_empty or not len(latest.outside)):
            return state
        classifier = self.classifier
        from ..cascade.correction import correct
        from ..cascade.search import Search

        steps = self.stages.deformation_steps
        if state.mask.box.is_empty:
            bounds = limit.box.grown(4) & self.scan.box if limit else self.scan.box
            local = Marks(*(voxels[bounds.holds(voxels)] - bounds.low for voxels in marks))
            box, field = Search(classifier, self.scan.cropped(bounds), local, progress).run()
            surface = fit_scores(self.scan, Crop(box.shifted(bounds.low), field), self.stages.uniform_knots, steps)
            changed = self.scan.box
        else:
            target, reach = correct(classifier, self.scan, state.surface, marks, latest, progress)
            for edit in done:
                if isinstance(edit, Drag):
                    self._spare(edit, Crop(target.box, reach), latest)
            surface = refit(state.surface, target, reach, steps)
            changed = Crop(target.box, reach).trimmed().box.grown(8)
        pins = Pins.join([Pins.at(marks.inside, 1), Pins.at(marks.outside, -1)])
        edited = state.edited(pin(surface, pins.only(changed.holds(pins.voxels))), classifier.device.type)
        return State(edited.surface, self._without(edited.exceptions, np.vstack(latest)), edited.device)

    def _marks(self, edits: list[Edit], limit: Crop | None) -> Marks:
        """Where strokes overlap, the later one counts."""
        strokes = [edit for edit in reversed(edits) if isinstance(edit, Stroke)]
        if not strokes:
            return NO_MARKS
        voxels = np.vstack([stroke.voxels for stroke in strokes])
        first = np.unique(np.ravel_multi_index(voxels.T, self.scan.shape), return_index=True)[1]
        foreground = np.repeat([stroke.foreground for stroke in strokes], [len(stroke.voxels) for stroke in strokes])
        inside, outside = voxels[first[foreground[first]]], voxels[first[~foreground[first]]]
        return Marks(inside[limit.at(inside)] if limit else inside, outside)

    def _without(self, voxels: np.ndarray, others: np.ndarray) -> np.ndarray:
        numbers, other_numbers = (np.ravel_multi_index(tuple(group.T), self.scan.shape) for group in (voxels, others))
        return voxels[~np.isin(numbers, other_numbers, kind="sort")]

    def _spare(self, earlier: Drag, reach: Crop, latest: Marks) -> None:
        """Take the place of a drag out of `reach`, except right around the strokes that the user paints there."""
        spacing_mm = self.scan.spacing_mm
        path = self.scan.to_voxels(np.linspace(earlier.start, earlier.end, 8))
        box = Box.around(path).grown(earlier.radius_mm / spacing_mm) & reach.box
        if box.is_empty:
            return
        voxels = Crop(box, reach.array[box.within(reach.box)]).voxels()
        near_drag = np.linalg.norm((voxels[:, None] - path) * spacing_mm, axis=2).min(1) < earlier.radius_mm
        painted = Crop(
            reach.box, dilate(Crop.of_voxels(np.vstack(latest)).over(reach.box), 3 * spacing_mm.min() / spacing_mm)
        )
        reach.array[tuple((voxels[near_drag & ~painted.at(voxels)] - reach.box.low).T)] = False

    def _confine(self, state: State, limit: Crop) -> State:
        """Bend the surface back where it leaves the limit. The mask is cut there exactly."""
        box = state.mask.box.grown(3) & self.scan.box
        mask, allowed = state.mask.over(box), limit.over(box)
        beyond = mask & ~allowed
        if not beyond.any():
            return state
        surface = state.surface
        if not (mask & allowed).any():
            return State.empty(self.scan)
        field = np.minimum(surface.sample(box.axes()), signed_distance(allowed, self.scan.spacing_mm))
        reach = dilate(beyond, 2)
        surface = refit(surface, Crop(box, np.maximum(field, OUTSIDE)), reach)
        return State.showing(Crop(box, mask & allowed), surface, state.device)


def _since_start(edits: list[Edit]) -> list[Edit]:
    """A starting mask replaces all that came before it."""
    return edits[max((index for index, edit in enumerate(edits) if isinstance(edit, Start)), default=0) :]


def _intersection(masks: list[Crop]) -> Crop | None:
    def both(a: Crop, b: Crop) -> Crop:
        return Crop(a.box & b.box, a.over(a.box & b.box) & b.over(a.box & b.box))

    return reduce(both, masks) if masks else None
