"""What `Segmenter.update` returns."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..image.crop import Crop
from ..image.volume import Grid
from ..surface.deform import confidence
from .state import State


class Result:
    """One structure. Arrays are on the volume's grid and are made when first read; later updates leave them alone.

    :ivar surface: the smooth surface.
    :ivar device: where the network last ran, "cpu" or "cuda".
    """

    def __init__(self, state: State, grid: Grid) -> None:
        self._state, self._grid = state, grid
        self.surface, self.device = state.surface, state.device

    @cached_property
    def crop(self) -> Crop:
        """The mask within its bounding box, which is cheap however large the scan."""
        return self._state.mask.moved(self.surface.grid, self._grid)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.crop.over(self._grid.box)

    @property
    def volume_ml(self) -> float:
        return np.count_nonzero(self._state.mask.array) * self._grid.voxel_ml

    @property
    def hint(self) -> str:
        """What the user should do, if there is no structure yet."""
        return "Paint a stroke inside the structure." if self._state.mask.box.is_empty else ""

    @cached_property
    def probability(self) -> np.ndarray:
        """P(inside) as float32: the classifier's scores as the spline holds them."""
        box, field = self.surface.field_on(self._grid)
        return Crop(box, (1 + confidence(field)) / 2).over(self._grid.box)

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """From 0 where a voxel's side is sure to 1 where it is a toss-up, as float32."""
        box, field = self.surface.field_on(self._grid)
        return Crop(box, 1 - np.abs(confidence(field))).over(self._grid.box)
