"""Answers a corrective stroke near where it was painted (Deng and Xie, Algorithm 1, lines 8 to 10)."""

from __future__ import annotations

import numpy as np

from ..image.box import Box
from ..image.crop import Crop
from ..image.morphology import dilate, parts_at
from ..image.volume import Volume
from ..surface.surface import Surface
from .classifier import Classifier
from .inputs import Inputs
from .marks import Marks
from .search import ISLAND_SHARE, MOST_ZOOMS, Progress, contacts, to_field, widened
from .window import Window, frame

WINDOW_SHARE = 0.3
"""How far the window first reaches beyond the stroke, as a share of the structure's length."""
MARGIN_VOXELS = 2


def correct(
    classifier: Classifier, scan: Volume, surface: Surface, marks: Marks, latest: Marks, progress: Progress
) -> tuple[Crop, np.ndarray]:
    """The classifier's new field, and where on its box that field should replace the surface's.

    Only the change that is connected to the stroke counts, and only in the stroke's direction: foreground never
    removes and background never adds. The window widens while that change reaches its border.
    """
    stroke = Box.around(np.vstack(latest))
    reach_mm = WINDOW_SHARE * ((surface.box | stroke).shape * scan.spacing_mm).max()
    box = frame(stroke.grown(reach_mm / scan.spacing_mm), scan.spacing_mm, scan.shape, zoom_out=1, roundness=0.7)
    for zoom in range(MOST_ZOOMS):
        progress("Correcting")
        window, before = Window(box), surface.sample(box.axes())
        inputs = Inputs(scan.array, window, marks, latest, np.sign(window.pick(before)))
        field = marks.imposed(Crop(box, window.to_voxels(to_field(classifier.classify(inputs, True, latest)))))
        change = np.zeros(box.shape, bool)
        for voxels, side in zip(latest, (1, -1), strict=True):
            if len(voxels):
                flipped = (side * field > 0) & (side * before <= 0)
                flipped[tuple((voxels - box.low).T)] = True
                change |= parts_at(flipped, voxels - box.low)
        ends = contacts(Crop(box, change), scan.box)
        if not ends or zoom == MOST_ZOOMS - 1:
            break
        box = widened(box, ends, reach_mm * 2**zoom, scan)
    margin = np.maximum(1, MARGIN_VOXELS * scan.spacing_mm.min() / scan.spacing_mm)
    reach = dilate(change, margin)
    field = np.where(reach & (change | ((field > 0) == (before > 0))), field, before)
    if len(latest.outside):
        islands = dilate(_islands(Crop(box, field > 0), reach, marks, scan), 1)
        field[islands] = -1
        reach |= dilate(islands, margin)
    return Crop(box, field), reach


def _islands(mask: Crop, reach: np.ndarray, marks: Marks, scan: Volume) -> np.ndarray:
    """The small parts that a cut has left behind, if no stroke touches them and the window shows them whole."""
    anchors = np.vstack([marks.inside[mask.box.holds(marks.inside)], *contacts(mask, scan.box, least_share=0)])
    loose = mask.array & ~parts_at(mask.array, anchors - mask.box.low, ISLAND_SHARE)
    return parts_at(loose, np.argwhere(loose & reach)) if loose.any() else loose
