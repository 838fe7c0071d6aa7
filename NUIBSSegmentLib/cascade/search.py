"""Finds a whole structure from its first input, or unaided, moving the window until the structure is inside it."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from ..image.box import Box, beside
from ..image.clusters import length_mm, pieces_of
from ..image.crop import Crop
from ..image.morphology import dilate, parts_at, radius_mm, rough_distances_mm
from ..image.separable import resample
from ..image.volume import Volume
from .classifier import Classifier
from .clicks import is_click
from .clues import Clues, Progress
from .contacts import contacts, rounded_off, widened
from .features import Look
from .marks import NO_MARKS, NO_VOXELS, Marks
from .mosaic import Mosaic
from .scores import ADJUST_LOGITS, Answer, to_belief, to_field, to_logits
from .window import CUBE, Window, frame, frame_rectangles, frame_strokes

MOST_ZOOMS = 5
SETTLED_GROWTH = 0.06
"""A look that adds a larger share than this to the structure is still finding parts, so another follows."""
SETTLED_GROWTH_AMONG_OTHERS = 0.3
"""In a window with other structures' strokes, the pass for their union finds what a further look would."""
MOST_TILES = 60
MARGIN_VOXELS = 4
ISLAND_SHARE = 0.25
"""A part that no stroke touches stays only if it is at least this share of the largest part."""
THINNEST_CELLS = 3
"""A structure whose radius would be fewer cube cells is followed tile by tile, not by zooming out."""
THINNEST_UNCUT_CELLS = 2
"""One that is still growing within its window may be ragged, not thin."""
SOLID_BLOCKS, RAGGED_RATIO = 12, 1.5
TILE_RADII = 12
LEAK_SHARE = 0.2
"""What gains this share of one tile is no tube."""
FULL_SHARE, MOST_FULL_TILES = 0.12, 4
"""A tube fills more of a tile than this only at a few bulges. A slower leak does so again and again."""
TRUSTED_SHARE = 0.7
"""The network lets a tube taper off near a tile's border, so only the middle of the tile is kept."""
RIM_SHARE = 0.05
"""For the same reason, a window reaches this much beyond the box whose answers are used."""
NEARBY_VOXELS = 40
UNREACHABLE_FIELD = float(to_field(np.array(-ADJUST_LOGITS - 1)))
"""More cannot bring in what lies below this."""
BOLDNESS = {"box": (1.5, 0.5), "loops": (0.7, -0.25), "click": (0.7, -0.25), "stroke": (0, -0.3)}
"""Logits that are added to the first look and to later ones, since the network hedges at first about the extent."""


class Search:
    """It works on its windows' samples. Only the answer is interpolated to every voxel.

    :param hint: (n, 3) voxels that the network is shown as a stroke, but that need not end inside.
    """

    def __init__(
        self, classifier: Classifier, scan: Volume, clues: Clues, progress: Progress, hint: np.ndarray = NO_VOXELS
    ) -> None:
        self.classifier, self.scan, self.progress = classifier, scan, progress
        self.marks, self.boxed, self.hint = Marks.join([clues.marks, Marks(NO_VOXELS, clues.around)]), clues.boxed, hint
        self.seeds, self.around = np.vstack([clues.marks.inside, clues.boxed, hint]), clues.around
        self.nearby = _nearby(clues.marks.outside, self.seeds, scan.spacing_mm)
        self.seen = Mosaic()

    def run(self, most_tiles: int = MOST_TILES) -> Answer:
        """The answer gives the structure's field, on a box around it. A tube is followed for at most so many tiles."""
        scan = self.scan
        box = self._first_box()
        found, ends = self._look(box, is_first=True)
        zoom_out = 1.5 if len(self.marks.inside) and not len(self.nearby) else 1.25  # then nothing bounds it
        thinnest_cells = 0
        for _ in range(MOST_ZOOMS):
            if (content := found.box | Box.around(self.seeds)).is_empty:
                break
            wider = frame(content, scan.spacing_mm, scan.shape, zoom_out, roundness=0.5)
            wider = widened(wider, ends, 0.5 * (content.shape * scan.spacing_mm).max(), scan)
            if thinnest_cells:
                radius = solid_radius_mm(found.over(found.box.grown(1) & scan.box), scan.spacing_mm)
                if radius < thinnest_cells * (wider.shape * scan.spacing_mm / CUBE).max():
                    self._follow(ends, radius, most_tiles)
                    break
            box, earlier_count = wider, found.voxel_count
            found, ends = self._look(box, is_first=False)
            growth = SETTLED_GROWTH_AMONG_OTHERS if box.holds(self.around).any() else SETTLED_GROWTH
            if not ends and found.voxel_count <= (1 + growth) * earlier_count:
                break
            thinnest_cells = THINNEST_CELLS if ends else THINNEST_UNCUT_CELLS
        else:
            if ends:
                self.seen.paste(window := Window(box), self._rounded_off(window, self.seen.on(window)))
        return partial(self._answer, whole := self.seen.whole(), self.seen.on(whole))

    def _answer(self, window: Window, seen: np.ndarray, amount: float) -> Crop:
        field = self._adjusted(window, seen, amount) if amount else Crop(Box.of_shape(seen.shape), seen)
        seeds = window.samples_at(self.seeds)
        kept = parts_at(_on_samples(self.marks, window).imposed(field) > 0, seeds - field.box.low, ISLAND_SHARE)
        if (tight := Box.of_mask(kept)).is_empty:
            return Crop(tight, np.zeros(tight.shape, np.float32))
        samples = tight.shifted(field.box.low).grown(MARGIN_VOXELS / window.step) & window.samples_covering(
            self.scan.box
        )
        values, kept = field.over(samples), Crop(field.box, kept).over(samples)
        values[(values == 0) | dilate((values > 0) & ~kept, 1) & ~kept] = -1
        part = Window(window.to_scan(samples) & self.scan.box, window.step)
        return Crop(part.box, self.marks.imposed(Crop(part.box, part.to_voxels(values, part.box))))

    def _adjusted(self, window: Window, seen: np.ndarray, amount: float) -> Crop:
        """On a box of the samples. Less takes first what lies far from the input. More stops short of the faces."""
        box = Box.of_mask((seen > UNREACHABLE_FIELD) & (seen != 0)).grown(MARGIN_VOXELS)
        box &= (samples := Box.of_shape(seen.shape))
        known, shift = seen[box.slices], np.float32(ADJUST_LOGITS * amount)
        if amount < 0 and len(seeds := window.samples_at(self.seeds)) and (inside := known > 0).any():
            distances_mm = rough_distances_mm(seeds - box.low, box.shape, window.step * self.scan.spacing_mm)
            shift = shift * np.minimum(distances_mm / np.median(distances_mm[inside][::7]), 3)
        moved = to_field(to_logits(known) + shift)
        if amount > 0:
            rounded = rounded_off(Crop(box, moved), samples, window.samples_covering(self.scan.box), 4)
            moved = np.maximum(known, rounded.array)
        return Crop(box, np.where(known == 0, known, moved))

    def _follow(self, ends: list[np.ndarray], radius: float, most_tiles: int) -> None:
        """Track tubes from where they left a window, each tile seeded by the end that the last one found."""
        scan, full_tiles = self.scan, 0
        half_side = np.maximum(TILE_RADII * radius / 2, 16 * scan.spacing_mm.min()) / scan.spacing_mm
        for _ in range(most_tiles):
            while ends and not len(end := self._still_open(ends[0])):
                ends = ends[1:]
            if not ends:
                return
            centre = end[np.linalg.norm(end - np.median(end, axis=0), axis=1).argmin()]
            tile, box = (Box.around(centre[None]).grown(share * half_side) & scan.box for share in (1, TRUSTED_SHARE))
            end = end[box.holds(end)]
            seeds = end[self.seen.at(end) >= np.median(self.seen.at(end))]
            window, field = self._classify(tile, box, False, seeds)
            field = np.where((known := self.seen.on(window)) == 0, field, known)
            tube = parts_at(field > 0, window.samples_at(end))
            field = np.where(dilate(tube, 3) | (known != 0), field, np.float32(-1))
            fresh, is_full = tube & (known == 0), tube.mean() > FULL_SHARE
            full_tiles += is_full
            if fresh.mean() >= LEAK_SHARE or (is_full and full_tiles > MOST_FULL_TILES):
                field = np.where(known == 0, self._rounded_off(window, field), known)
            else:
                ends += contacts(window.spread(fresh), window.box, scan.box)
            self.seen.paste(window, field)

    def _rounded_off(self, window: Window, field: np.ndarray) -> np.ndarray:
        samples = Box.of_shape(window.shape)
        return rounded_off(Crop(samples, field), samples, window.samples_covering(self.scan.box)).array

    def _first_box(self) -> Box:
        """Around the input or, with none, the tile in which a site's model is surest of the most."""
        scan, cohort = self.scan, self.classifier.cohort
        if len(self.boxed):
            return frame_rectangles(self.seeds, scan.spacing_mm, scan.shape)
        if len(self.seeds) or not cohort:
            return frame_strokes(scan.array, Marks(self.seeds, self.nearby), scan.spacing_mm)
        tiles = cohort.tiles(scan)
        if len(tiles) == 1:
            return tiles[0]
        return max(tiles, key=lambda tile: self._classify(tile, tile, is_first=True)[1].clip(0).sum())

    def _still_open(self, end: np.ndarray) -> np.ndarray:
        return end[(self.seen.at(beside(end, self.scan.shape)) == 0).reshape(-1, 6).any(1)]

    def _look(self, box: Box, is_first: bool) -> tuple[Crop, list[np.ndarray]]:
        """The structure within the box, and where it leaves the box."""
        wider = box.grown(RIM_SHARE * box.shape) & self.scan.box
        window, field = self._classify(wider, box, is_first)
        self.seen.paste(window, field)
        found = window.spread(parts_at(field > 0, window.samples_at(self.seeds), ISLAND_SHARE))
        return found, contacts(found, window.box, self.scan.box)

    def _classify(
        self, seen: Box, box: Box, is_first: bool, seeds: np.ndarray = NO_VOXELS
    ) -> tuple[Window, np.ndarray]:
        """The field on the samples in `box`, from a look at `seen`. The first is coarse: it only finds the extent."""
        self.progress("Classifying")
        window, (inside, outside) = Window(seen), self.marks
        outside = np.vstack([self.nearby[~seen.holds(self.nearby)], outside[seen.holds(outside)]])
        marks = Marks(np.vstack([inside, seeds]), outside)
        shown = Marks.join([marks, Marks(self.hint, NO_VOXELS)])
        latest, previous = shown if is_first else NO_MARKS, to_belief(self.seen.on(window))
        logits = self.classifier.classify(
            Look(self.scan, window, shown, latest, previous, boxed=self.boxed), not is_first
        )
        used = window.samples_covering(box)
        field = to_field(logits[used.slices] + np.float32(self._boldness(is_first)))
        field[field == 0] = -1e-6
        return window.part(used), _on_samples(marks, window).imposed(Crop(used, field))

    def _boldness(self, is_first: bool) -> float:
        if len(self.boxed) and not len(self.marks.inside):
            kind = "box"
        elif len(self.nearby):
            kind = "loops"
        else:
            kind = "click" if is_click(self.seeds, self.scan.spacing_mm) else "stroke"
        return BOLDNESS[kind][0 if is_first else 1]


def _on_samples(marks: Marks, window: Window) -> Marks:
    return Marks(*map(window.samples_at, marks))


def solid_radius_mm(mask: np.ndarray, spacing_mm: np.ndarray) -> float:
    """Also measured on coarse blocks, so that the vessels in a lung, or a ragged edge, do not make it thin."""
    sides_mm = spacing_mm * mask.shape
    blocks = np.ceil(sides_mm / np.maximum(sides_mm.max() / SOLID_BLOCKS, spacing_mm)).astype(int)
    fine, solid = radius_mm(mask, spacing_mm), radius_mm(np.pad(resample(mask, blocks) > 0.5, 1), sides_mm / blocks)
    return solid if solid > RAGGED_RATIO * fine else fine


def _nearby(outside: np.ndarray, seeds: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The outside strokes that speak of this structure's extent, as a loop does and a far dot does not."""
    if not len(seeds) or not len(outside):
        return NO_VOXELS
    tree = KDTree(seeds[:: len(seeds) // 200 + 1] * spacing_mm)
    reach_mm = max(NEARBY_VOXELS * spacing_mm.min(), 1.5 * length_mm(seeds, spacing_mm))
    nearby = [
        piece
        for piece in pieces_of(outside, spacing_mm)
        if tree.query(piece[::7] * spacing_mm)[0].min() < max(reach_mm, length_mm(piece, spacing_mm))
    ]
    return np.vstack([NO_VOXELS, *nearby])
