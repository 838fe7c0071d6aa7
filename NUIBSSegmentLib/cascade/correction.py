"""Answers a corrective stroke near where it was painted (Deng and Xie, Algorithm 1, lines 8 to 10)."""

from __future__ import annotations

import numpy as np

from ..image.box import Box
from ..image.crop import Crop
from ..image.morphology import dilate, parts_at
from ..image.volume import Volume
from ..surface.surface import Surface
from .classifier import Classifier
from .features import Features
from .marks import Marks
from .search import ISLAND_SHARE, MOST_ZOOMS, Progress, contacts, to_field, widened
from .window import Window, frame

WINDOW_SHARE = 0.2
"""How far the window first reaches beyond the stroke, as a share of the structure's length."""
CAUTION_LOGIT = 0.3
"""What the user has seen and left alone changes side only if the network is this sure."""
SEAM_VOXELS = 2
"""How far beyond the change the new field blends into the old."""


def correct(
    classifier: Classifier,
    scan: Volume,
    surface: Surface,
    marks: Marks,
    latest: Marks,
    progress: Progress,
    traced: bool,
) -> tuple[Crop, np.ndarray]:
    """The classifier's new field, and where on its box that field should replace the surface's.

    Only the change that is connected to the stroke counts, and only in the stroke's direction: foreground never
    removes and background never adds. The window widens while that change reaches its border, and does so more
    slowly for marks that were `traced`: a stroke can point at a whole neighbour, but a contour speaks of its plane.
    """
    stroke, direction = Box.around(np.vstack(latest)), bool(len(latest.inside)) - bool(len(latest.outside))
    reach_mm = WINDOW_SHARE * ((surface.box | stroke).shape * scan.spacing_mm).max()
    box = frame(stroke.grown(reach_mm / scan.spacing_mm), scan.spacing_mm, scan.shape, zoom_out=1, roundness=0.7)
    for zoom in range(MOST_ZOOMS):
        progress("Correcting")
        window = Window(box)
        before, all_samples = surface.sample(window.axes()), Box.of_shape(window.shape)
        features = Features(scan.array, window, marks, latest, np.sign(before), classifier.prior)
        logits = classifier.classify(features, True, latest) - CAUTION_LOGIT * direction
        field = Marks(*map(window.samples_at, marks)).imposed(Crop(all_samples, to_field(logits)))
        added, removed = (
            _flipped_at(side * field > 0, side * before > 0, window.samples_at(voxels))
            for voxels, side in zip(latest, (1, -1), strict=True)
        )
        ends = contacts(window.spread(added | removed), box, scan.box)
        if not ends or zoom == MOST_ZOOMS - 1:
            break
        box = widened(box, ends, reach_mm * 2**zoom * (1 if traced else 2), scan)
    margin = np.maximum(1, SEAM_VOXELS * scan.spacing_mm.min() / scan.spacing_mm)
    if len(latest.outside):
        mask = (before > 0) & ~removed | added
        islands = dilate(_islands(window, mask, dilate(removed, np.ceil(margin / window.step)), marks, scan), 1)
        field[islands] = -1
        removed |= islands

    part = window.spread(added | removed).box.grown(margin + window.step - 1) & box
    field, before = marks.imposed(Crop(part, window.to_voxels(field, part))), surface.sample(part.axes())
    added, removed = (dilate(window.spread(change).over(part), window.step - 1) for change in (added, removed))
    if direction:
        field = direction * np.maximum(direction * field, direction * before)
    inside, reach = field > 0, dilate(added | removed, margin)
    allowed = reach & ((inside == (before > 0)) | inside & added | ~inside & removed)
    return Crop(part, np.where(allowed, field, before)), reach


def _flipped_at(now: np.ndarray, before: np.ndarray, painted: np.ndarray) -> np.ndarray:
    """What has come onto the stroke's side, as far as it is connected to the stroke."""
    flipped = now & ~before if len(painted) else np.zeros_like(now)
    flipped[tuple(painted.T)] = True
    return parts_at(flipped, painted)


def _islands(window: Window, mask: np.ndarray, cut: np.ndarray, marks: Marks, scan: Volume) -> np.ndarray:
    """The small parts that a cut has left behind, if no stroke touches them and the window shows them whole."""
    anchors = np.vstack([marks.inside, *contacts(window.spread(mask), window.box, scan.box, least_share=0)])
    loose = mask & ~parts_at(mask, window.samples_at(anchors), ISLAND_SHARE)
    return parts_at(loose, np.argwhere(loose & cut))
