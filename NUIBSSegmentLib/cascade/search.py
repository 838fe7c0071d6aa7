"""Finds a whole structure from its first strokes, or unaided, moving the window until the structure is inside it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..image.box import Box, beside
from ..image.crop import Crop
from ..image.morphology import dilate, parts_at, radius_mm, without_islands
from ..image.volume import Volume
from .classifier import UNSURE_LOGIT, Classifier
from .features import Features
from .marks import NO_MARKS, NO_VOXELS, Marks
from .window import CUBE, Window, frame, frame_strokes

MOST_ZOOMS = 5
SETTLED_GROWTH = 0.06
"""A look that adds a larger share than this to the structure is still finding parts, so another follows."""
MOST_TILES = 60
MARGIN_VOXELS = 4
ISLAND_SHARE = 0.25
"""A part that no stroke touches stays only if it is at least this share of the largest part."""
THINNEST_CELLS = 3
"""A structure whose radius would be fewer cube cells is followed tile by tile, not by zooming out."""
TILE_RADII = 12
TRUSTED_SHARE = 0.7
"""The network lets a tube taper off near a tile's border, so only the middle of the tile is kept."""
RIM_SHARE = 0.05
"""For the same reason, a window reaches this much beyond the box whose answers are used."""
CONTACT_SHARE = 0.03
"""Contact with a window's face counts once it is this share of the structure's typical cross-section."""

Progress = Callable[[str], None]
"""Told what is under way. It may raise an exception, which cancels the work."""


def to_field(logits: np.ndarray) -> np.ndarray:
    """Logits as a field for the spline, which saturates at ±1."""
    return np.tanh(logits / 4)


def to_belief(field: np.ndarray) -> np.ndarray:
    """A field as the next pass's `previous`. What was unsure stays so, and can still go either way."""
    return np.clip(1.5 * field, -1, 1)


def contacts(part: Crop, window: Box, scan: Box, least_share: float = CONTACT_SHARE) -> list[np.ndarray]:
    """For each face of the window that a mask reaches, short of the scan's own faces, the (n, 3) voxels there."""
    found = []
    for axis in range(3) if not part.box.is_empty else ():
        for index, is_open in (
            (0, part.box.low[axis] == window.low[axis] > scan.low[axis]),
            (part.box.shape[axis] - 1, part.box.high[axis] == window.high[axis] < scan.high[axis]),
        ):
            if is_open and len(face := np.argwhere(part.array.take(index, axis))):
                areas = np.count_nonzero(part.array, axis=tuple({0, 1, 2} - {axis}))
                if len(face) > least_share * np.median(areas[areas > 0]):
                    found.append(np.insert(face, axis, index, 1) + part.box.low)
    return found


def widened(box: Box, around: list[np.ndarray], by_mm: float, scan: Volume) -> Box:
    for voxels in around:
        box |= Box.around(np.median(voxels, axis=0)[None]).grown(by_mm / scan.spacing_mm)
    return box & scan.box


class Search:
    """Holds the field found so far. It is exactly 0 at voxels that no window has covered."""

    def __init__(self, classifier: Classifier, scan: Volume, marks: Marks, progress: Progress) -> None:
        self.classifier, self.scan, self.marks, self.progress = classifier, scan, marks, progress
        self.field = Crop(Box.of_shape((0, 0, 0)), np.zeros((0, 0, 0), np.float32))

    def run(self) -> Crop:
        """The structure's field, on a box around it."""
        scan = self.scan
        found, ends = self._look(self._first_box(), self.marks, refine=False)
        zoom_out = 1.5 if len(self.marks.inside) and not len(self.marks.outside) else 1.25  # then nothing bounds it
        for zoom in range(MOST_ZOOMS):
            if (content := found.box | Box.around(self.marks.inside)).is_empty:
                break
            box = frame(content, scan.spacing_mm, scan.shape, zoom_out, roundness=0.5)
            box = widened(box, ends, 0.5 * (content.shape * scan.spacing_mm).max(), scan)
            radius = radius_mm(found.over(found.box.grown(1) & scan.box), scan.spacing_mm)
            if zoom and radius < THINNEST_CELLS * (box.shape * scan.spacing_mm / CUBE).max():
                self.follow(ends, radius)
                break
            earlier_count = np.count_nonzero(found.array)
            found, ends = self._look(box, NO_MARKS, refine=True)
            if not ends and np.count_nonzero(found.array) <= (1 + SETTLED_GROWTH) * earlier_count:
                break
        box = self._structure(self.field).box.grown(MARGIN_VOXELS) & scan.box
        field = self.field.over(box)
        field[field == 0] = -1
        return Crop(box, without_islands(field, self.marks.inside - box.low, ISLAND_SHARE))

    def follow(self, ends: list[np.ndarray], radius: float) -> None:
        """Track tubes from where they left a window, each tile seeded by the end that the last one found."""
        scan = self.scan
        half_side = np.maximum(TILE_RADII * radius / 2, 16 * scan.spacing_mm.min()) / scan.spacing_mm
        for _ in range(MOST_TILES):
            if not (ends := [end for end in map(self._still_open, ends) if len(end)]):
                return
            end = ends[0]
            centre = end[np.linalg.norm(end - np.median(end, axis=0), axis=1).argmin()]
            tile, box = (Box.around(centre[None]).grown(share * half_side) & scan.box for share in (1, TRUSTED_SHARE))
            end = end[box.holds(end)]
            seeds = end[self.field.at(end) >= np.median(self.field.at(end))]
            marks = Marks.join([self.marks, Marks(seeds, NO_VOXELS)])
            known, seen = self.field.over(box), self._classify(tile, box, marks, NO_MARKS, refine=True)
            field = np.where(known == 0, seen, known)
            tube = parts_at(field > 0, end - box.low)
            self._paste(Crop(box, np.where(dilate(tube, 3) | (known != 0), field, np.float32(-1))))
            fresh = Crop(box, tube & (known == 0))
            if np.count_nonzero(fresh.array) < 0.2 * tube.size:  # any more is no tube, but a leak
                ends += contacts(fresh, box, scan.box)

    def _first_box(self) -> Box:
        """Around the strokes or, with none, the tile in which a site's model is surest of the most."""
        scan, cohort = self.scan, self.classifier.cohort
        if len(self.marks.inside) or not cohort:
            return frame_strokes(scan.array, self.marks, scan.spacing_mm)
        tiles = cohort.tiles(scan)
        if len(tiles) == 1:
            return tiles[0]
        return max(tiles, key=lambda tile: self._classify(tile, tile, self.marks, NO_MARKS, False).clip(0).sum())

    def _still_open(self, end: np.ndarray) -> np.ndarray:
        return end[(self.field.at(beside(end, self.scan.shape)) == 0).reshape(-1, 6).any(1)]

    def _look(self, box: Box, latest: Marks, refine: bool) -> tuple[Crop, list[np.ndarray]]:
        """The structure within the box, and where it leaves the box."""
        wider = box.grown(RIM_SHARE * box.shape) & self.scan.box
        field = Crop(box, self._classify(wider, box, self.marks, latest, refine))
        found = self._structure(field)
        self._paste(field)
        return found, contacts(found, box, self.scan.box)

    def _classify(self, seen: Box, box: Box, marks: Marks, latest: Marks, refine: bool) -> np.ndarray:
        self.progress("Classifying")
        window = Window(seen)
        previous = to_belief(window.pick(self.field))
        features = Features(self.scan.array, window, marks, latest, previous, self.classifier.prior)
        logits = self.classifier.classify(features, refine)
        near = window.to_scan(Box.of_mask(logits > -UNSURE_LOGIT)).grown(window.step + MARGIN_VOXELS) & box
        field = window.to_voxels(to_field(logits), near)
        field[field == 0] = -1e-6
        return marks.imposed(Crop(box, Crop(near, field).over(box, -1)))

    def _structure(self, field: Crop) -> Crop:
        mask = Crop(field.box, field.array > 0).trimmed()
        return Crop(mask.box, parts_at(mask.array, self.marks.inside - mask.box.low, ISLAND_SHARE)).trimmed()

    def _paste(self, field: Crop) -> None:
        box = self.field.box | field.box
        if (box.shape != self.field.box.shape).any():
            self.field = Crop(box, self.field.over(box))
        self.field.array[field.box.within(box)] = field.array
