"""Strokes and rectangles: what the network is asked, and how its answer changes the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..cascade.cascades import Cascade
from ..cascade.clues import Clues, Progress
from ..cascade.marks import NO_VOXELS, Marks
from ..cascade.scores import Answer, stability
from ..cascade.stages import Stages
from ..image.box import Box
from ..image.clusters import mask_clusters
from ..image.crop import Crop
from ..image.morphology import ball_radius_mm, dilate, gaps_mm, parts_at
from ..image.volume import Volume
from ..surface.deform import refit
from ..surface.fit import fit_scores
from ..surface.surface import Surface
from .inputs import Input, Rectangle, Stroke
from .marking import rectangle_marks
from .precedence import Standing, region_of
from .settling import Rules, settled
from .state import State

CONTRADICTING_SHARE = 0.1
"""A stroke agrees with a first guess if less than this share of it lies on the wrong side."""
AWAY_VOXELS = 8
"""An inside stroke is in a new part if the result comes no nearer than this many of the finest voxels."""
NEARBY_RADII = 2
STABLE, CLEAR, MOST_GROWTH = 0.25, 0.55, 1.2
"""Near the result, a new part must be clear, or else stable and not much larger than the result."""
SEAM_VOXELS = 2
"""How far beyond the change the new field blends into the old."""


class Proposal(NamedTuple):
    """The network's answer to one input, with what is needed to apply it at any amount."""

    answer: Answer
    side: int
    standing: Standing
    seeds: np.ndarray
    """The voxels that the change must hang together with. There are none for an improvement of the first guess."""


class Painter:
    """Asks the cascade about inputs that follow the `earlier` ones, whose result is `state`."""

    def __init__(
        self, cascade: Cascade, scan: Volume, state: State, earlier: Sequence[Input], progress: Progress
    ) -> None:
        self._cascade, self._scan, self._state, self._earlier, self._progress = cascade, scan, state, earlier, progress
        self._region = region_of(earlier)

    def stroke(self, stroke: Stroke, may_improve: bool) -> Proposal | None:
        """None if the stroke only says what the result says."""
        wrong = stroke.voxels[self._state.mask.at(stroke.voxels) != stroke.foreground]
        if stroke.foreground and self._is_away(stroke.voxels):
            standing = self._standing(stroke)
            clues = Clues(Marks(stroke.voxels, standing.clues.marks.outside))
            if self._is_credible(answer := self._search(clues), stroke.voxels):
                return Proposal(answer, 1, standing, stroke.voxels)
        if may_improve and len(wrong) < CONTRADICTING_SHARE * len(stroke.voxels):
            return self._improvement(stroke) or (self.correction(stroke) if len(wrong) else None)
        return self.correction(stroke) if len(wrong) else None

    def correction(self, stroke: Stroke, is_cautious: bool = False) -> Proposal:
        """For a stroke that contradicts the result. If it `is_cautious`, all the result counts as imported."""
        standing, mask = self._standing(stroke), self._state.mask
        clues = standing.clues._replace(imported=mask) if is_cautious else standing.clues
        answer = self._cascade.correct(self._scan, clues, stroke.voxels, stroke.side, self._progress)
        return Proposal(answer, stroke.side, standing, stroke.voxels[mask.at(stroke.voxels) != stroke.foreground])

    def rectangle(self, rectangle: Rectangle) -> Proposal | None:
        """A search for what the rectangle holds. None if the rectangle lies beyond all that may change."""
        (boxed, rim), standing = rectangle_marks(rectangle, self._scan), Standing(self._earlier, self._state)
        if self._region and not len(boxed := boxed[self._region.at(boxed)]):
            return None
        clues = Clues(Marks(NO_VOXELS, np.vstack([rim, standing.painted.outside])), boxed)
        return Proposal(self._search(clues), 1, standing, boxed)

    def unaided(self) -> Proposal:
        """What a site's model finds with no input."""
        return Proposal(self._search(Clues()), 1, Standing([], self._state), NO_VOXELS)

    def _improvement(self, stroke: Stroke) -> Proposal | None:
        """A new search for the part of the first guess that the stroke speaks of, if it is near one."""
        if self._state.is_empty:
            return None
        painted, spacing_mm = Box.around(stroke.voxels), self._scan.spacing_mm
        part = min(mask_clusters(self._state.mask, spacing_mm), key=lambda part: painted.gap_voxels(part.box))
        around = part.box.grown((part.box.shape * spacing_mm).max() / 2 / spacing_mm)
        standing = self._standing(stroke)
        (inside, outside), boxed = standing.clues.marks, standing.clues.boxed
        clues = Clues(Marks(inside[around.holds(inside)], outside), boxed[around.holds(boxed)])
        if not around.holds(stroke.voxels).any() or not len(clues.marks.inside) + len(clues.boxed):
            return None
        found, others = self._search(clues), self._state.mask.without(part)

        def answer(amount: float) -> Crop:
            box = (field := found(amount)).box | part.box.grown(SEAM_VOXELS) & self._scan.box
            return Crop(
                box, np.where(dilate(others.over(box), SEAM_VOXELS), np.float32(-stroke.side), field.over(box, -1))
            )

        return Proposal(answer, stroke.side, standing, NO_VOXELS)

    def _search(self, clues: Clues) -> Answer:
        """On the part of the scan that may change."""
        scan = self._scan
        bounds = self._region.box.grown(4) & scan.box if self._region else scan.box
        inside, outside, boxed = (voxels[bounds.holds(voxels)] - bounds.low for voxels in (*clues.marks, clues.boxed))
        found = self._cascade.find(scan.cropped(bounds), Clues(Marks(inside, outside), boxed), self._progress)
        return lambda amount: Crop((field := found(amount)).box.shifted(bounds.low), field.array)

    def _standing(self, stroke: Stroke) -> Standing:
        marks = Marks(stroke.voxels, NO_VOXELS) if stroke.foreground else Marks(NO_VOXELS, stroke.voxels)
        return Standing(self._earlier, self._state, marks)

    def _is_credible(self, new_part: Answer, voxels: np.ndarray) -> bool:
        """Close to the result, a doubtful search has more likely leaked than found a part, so a correction is safer."""
        mask, spacing_mm = self._state.mask, self._scan.spacing_mm
        gap_mm = gaps_mm(voxels, Crop(box := mask.box.grown(1), mask.over(box)), spacing_mm).min()
        if gap_mm > NEARBY_RADII * ball_radius_mm(mask, spacing_mm):
            return True
        added = Crop((field := new_part(0)).box, field.array > 0).without(mask)
        return stability(new_part) >= (STABLE if added.voxel_count <= MOST_GROWTH * mask.voxel_count else CLEAR)

    def _is_away(self, voxels: np.ndarray) -> bool:
        spacing_mm = self._scan.spacing_mm
        radii = np.maximum(1, AWAY_VOXELS * spacing_mm.min() / spacing_mm)
        box = Box.around(voxels).grown(radii)
        return not (dilate(Crop.of_voxels(voxels).over(box), radii) & self._state.mask.over(box)).any()


def with_proposal(state: State, proposal: Proposal, amount: float, stages: Stages) -> State:
    """The state after an answer of the network, taken at an amount from −1 (less) to 1 (more)."""
    answer, side, standing, seeds = proposal
    field, grid = answer(amount), state.surface.grid
    standing.marks.imposed(field)
    if state.is_empty:
        if not (field.array > 0).any():
            return state
        surface = fit_scores(grid, field, stages.uniform_knots, stages.deformation_steps)
        rules = Rules(standing.marks, standing.pins, side)
        return replace(settled(State.empty(grid), surface, rules, Box.around(seeds)), is_first_guess=True)
    surface = _moved(state, field, proposal, stages.deformation_steps)
    after = settled(state, surface, Rules(standing.marks, standing.pins, side, seeds), Box.around(seeds))
    return replace(after, is_first_guess=state.is_first_guess and not len(seeds))


def _moved(state: State, field: Crop, proposal: Proposal, deformation_steps: int) -> Surface:
    """The surface, following the field as far as that flips voxels to the proposal's side and reaches its seeds."""
    (box, values), side, spacing_mm = field, proposal.side, state.surface.grid.spacing_mm
    if box.is_empty:
        return state.surface
    spared = proposal.standing.dragged(box)
    flipped = (side * values > 0) & (state.mask.over(box) != (side > 0))
    change = flipped & ~spared
    if len(proposal.seeds):
        change = parts_at(change, proposal.seeds - box.low)
    reach = dilate(change, np.maximum(1, SEAM_VOXELS * spacing_mm.min() / spacing_mm)) & ~spared & (change | ~flipped)
    target = side * np.maximum(side * values, side * state.surface.sample(box.axes()))
    return refit(state.surface, Crop(box, target), reach, deformation_steps, side)
