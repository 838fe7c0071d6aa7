"""Answers a corrective stroke near where it was painted (Deng and Xie, Algorithm 1, lines 8 to 10)."""

from __future__ import annotations

import numpy as np

from ..image.box import Box
from ..image.clusters import length_mm, mask_clusters
from ..image.crop import Crop
from ..image.morphology import ball_radius_mm, dilate, gaps_mm, parts_at, rough_distances_mm
from ..image.volume import Volume
from .classifier import Classifier
from .clues import Clues, Progress
from .contacts import contacts, widened
from .features import Look
from .marks import NO_VOXELS, Marks
from .scores import ADJUST_LOGITS, Answer, to_field
from .search import ISLAND_SHARE, MARGIN_VOXELS, MOST_ZOOMS
from .window import Window, frame

WINDOW_SHARE = 0.2
"""How far the window first reaches beyond the stroke, as a share of the structure's length."""
CAUTION_LOGIT = 0.1
"""What the user has seen and left alone changes side only if the network is this sure."""
REACH_LOGIT, SUREST_LOGIT = 4, 8
"""At a stroke's reach the network must be that much surer. It is never sure enough half as far again."""
REACH_DEPTHS, REACH_LENGTHS, REACH_VOXELS = 3, 0.5, 3
"""A stroke reaches as far as the sum of these: of its depth in the error, of its length, and of the finest voxels."""
OWN_REACH = 2
"""A stroke reaches this many times as far into the network's own result as into an imported mask."""
RADIUS_LOGIT = 1.5
"""The network must also be this much surer at the distance of the structure's radius, since more is at stake there."""


def correct(
    classifier: Classifier, scan: Volume, clues: Clues, stroke: np.ndarray, side: int, progress: Progress
) -> Answer:
    """The answer's field is on the stroke's `side` only for a change that is connected to its (n, 3) voxels.

    The window widens for as long as that change reaches its border.
    """
    painted, spacing_mm = Box.around(stroke), scan.spacing_mm
    structure = min((part.box for part in mask_clusters(clues.result, spacing_mm)), key=painted.gap_voxels) | painted
    margin_mm = WINDOW_SHARE * (structure.shape * spacing_mm).max()
    box = frame(painted.grown(margin_mm / spacing_mm), spacing_mm, scan.shape, zoom_out=1, roundness=0.7)
    around = structure.grown((structure.shape * spacing_mm).max() / spacing_mm)
    for zoom in range(MOST_ZOOMS):
        progress("Correcting")
        marks = Marks(*(voxels[(around | box).holds(voxels)] for voxels in clues.marks))
        correction = _Correction(classifier, scan, Window(box), clues._replace(marks=marks), stroke, side)
        if not (ends := contacts(correction.window.spread(correction.change), box, scan.box)):
            break
        box = widened(box, ends, margin_mm * 2 ** (zoom + 1), scan)
    return correction.answer


class _Correction:
    """One look. Its arrays are on the window's samples. `scores` are logits, positive on the stroke's side."""

    def __init__(
        self, classifier: Classifier, scan: Volume, window: Window, clues: Clues, stroke: np.ndarray, side: int
    ) -> None:
        self.scan, self.window, self.marks, self.side = scan, window, clues.marks, side
        self.inside = window.pick(clues.result)
        self.radius_mm = ball_radius_mm(clues.result, scan.spacing_mm)
        self.is_imported = window.pick(clues.imported) == self.inside if clues.imported else np.False_
        self.seeds = window.samples_at(stroke[clues.result.at(stroke) != (side > 0)])
        previous = self.inside * np.float32(2) - 1
        latest = Marks(stroke, NO_VOXELS) if side > 0 else Marks(NO_VOXELS, stroke)
        look = Look(scan, window, clues.marks, latest, previous, previous * self.is_imported, clues.boxed)
        logits = classifier.classify(look, refine=True, tune=True)
        self.scores = np.minimum(side * logits, SUREST_LOGIT) - self._caution()
        self.change = self._connected(self.scores > 0)

    def answer(self, amount: float) -> Crop:
        window, side = self.window, self.side
        scores = self.scores + np.float32(side * amount * ADJUST_LOGITS)
        change = self._connected(scores > 0) if amount else self.change
        if side < 0:
            islands = self._islands(change)
            scores[dilate(islands, 1)], change = SUREST_LOGIT, change | islands
        part = window.spread(change).box.grown(MARGIN_VOXELS + window.step - 1) & window.box
        return Crop(part, side * to_field(window.to_voxels(scores, part)))

    def _connected(self, wanted: np.ndarray) -> np.ndarray:
        """What comes onto the stroke's side, as far as it is connected to the stroke."""
        flipped = wanted & (self.inside != (self.side > 0))
        flipped[tuple(self.seeds.T)] = True
        return parts_at(flipped, self.seeds)

    def _caution(self) -> np.ndarray:
        """It grows with the distance from the stroke, the sooner the shorter and shallower that is."""
        sample_mm = self.window.step * self.scan.spacing_mm
        depths_mm = gaps_mm(self.seeds, Crop(Box.of_shape(self.window.shape), self.inside), sample_mm)
        depth_mm = float(min(depths_mm.max(), (self.window.shape * sample_mm).max() / 2))
        stroke_mm = length_mm(self.seeds, sample_mm)
        reach_mm = REACH_DEPTHS * depth_mm + REACH_LENGTHS * stroke_mm + REACH_VOXELS * self.scan.spacing_mm.min()
        steepness = np.where(self.is_imported, np.float32(1), np.float32(OWN_REACH**-2)) * float(
            REACH_LOGIT / reach_mm**2
        )
        steepness += RADIUS_LOGIT / max(self.radius_mm, min(depth_mm, self.radius_mm) + stroke_mm / 2) ** 2
        return CAUTION_LOGIT + steepness * rough_distances_mm(self.seeds, self.window.shape, sample_mm) ** 2

    def _islands(self, removed: np.ndarray) -> np.ndarray:
        """The small parts that a cut leaves behind, if nothing speaks for them and the window shows them whole."""
        window, left = self.window, self.inside & ~removed
        if not (left & ~self.is_imported).any():
            return np.zeros_like(left)
        anchors = np.vstack([self.marks.inside, *contacts(window.spread(left), window.box, self.scan.box, 0)])
        loose = left & ~parts_at(left, window.samples_at(anchors), ISLAND_SHARE) & ~self.is_imported
        return parts_at(loose, np.argwhere(loose & dilate(removed, 1))) if loose.any() else loose
