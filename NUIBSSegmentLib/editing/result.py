"""What `Segmenter.update` returns."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..contours import paper
from ..contours.doubt import Doubt
from ..contours.trace import Trace
from ..errors import InputError
from ..image.crop import Crop
from ..image.plane import Plane
from ..image.volume import Grid, Volume
from ..surface.deform import confidence
from .inputs import Input
from .precedence import begins_with_contours, traces_of
from .state import State


class Result:
    """One structure. Arrays are on the volume's grid and are made when first read; later updates leave them alone.

    :ivar surface: the smooth surface.
    :ivar device: where the network last ran, "cpu" or "cuda".
    """

    def __init__(self, state: State, edits: list[Input], scan: Volume, grid: Grid) -> None:
        self._state, self._edits, self._scan, self._grid = state, edits, scan, grid
        self.surface, self.device = state.surface, state.device

    @cached_property
    def crop(self) -> Crop:
        """The mask within its bounding box, which is cheap however large the scan."""
        return self._state.mask.moved(self._scan, self._grid)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.crop.over(self._grid.box)

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self._state.mask.array)) * self._grid.voxel_ml

    @property
    def hint(self) -> str:
        """What the user should do, if there is no structure yet."""
        return "Paint a stroke inside the structure, or trace its outline." if self._state.mask.box.is_empty else ""

    @cached_property
    def probability(self) -> np.ndarray:
        """P(inside) as float32: the classifier's scores as the spline holds them."""
        return self.probability_crop().over(self._grid.box)

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """From 0 where a voxel's side is sure to 1 where it is a toss-up or worse, as float32."""
        return self.uncertainty_crop().over(self._grid.box)

    def probability_crop(self) -> Crop:
        box, field = self.surface.field_on(self._grid)
        return Crop(box, (1 + confidence(field)) / 2)

    def uncertainty_crop(self) -> Crop:
        if self._traces:
            box = self._grid.box_over(self._doubt.box, self._scan)
            slices = [self.uncertainty_at(self._grid.to_ras(voxels)) for voxels in box.slice_voxels()]
            return Crop(box, np.reshape(slices, box.shape))
        box, field = self.surface.field_on(self._grid)
        return Crop(box, 1 - np.abs(confidence(field)))

    @property
    def traced_planes(self) -> int:
        return len(self._traces)

    def uncertainty_at(self, points: np.ndarray) -> np.ndarray:
        """What traced planes and the scan's intensities leave open at (n, 3) RAS points, from 0 to 1."""
        return self._doubt.at(points)

    @property
    def settled(self) -> bool:
        """Whether another plane would change little. Never before two planes are traced."""
        return len(self._traces) > 1 and self._doubt.settled

    def next_plane(self, rule: str) -> Plane:
        if rule not in ("default", "paper"):
            raise InputError(f"There is no rule {rule!r}. Use 'default' or 'paper'.")
        drawn = [trace for trace in self._traces if not trace.is_empty]
        if not self._traces and self._state.mask.box.is_empty:
            return Plane(self._scan.to_ras((self._scan.box.high - 1) // 2), self._scan.ras_to_voxel[0, :3])
        if len(self._traces) == len(drawn) == 1:
            return drawn[0].crossing_plane()
        if rule == "paper":
            mask = (
                paper.interpolate(drawn, self._scan)
                if drawn and begins_with_contours(self._edits)
                else self._state.mask
            )
            return paper.next_plane(mask, self._scan) or self._doubt.best_plane()
        return self._doubt.best_plane()

    @cached_property
    def _traces(self) -> list[Trace]:
        return traces_of(self._edits, self._scan)

    @cached_property
    def _doubt(self) -> Doubt:
        return Doubt(self._scan, self.surface, self._traces)
