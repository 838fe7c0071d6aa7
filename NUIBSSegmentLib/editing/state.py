"""What an update produces and the next one starts from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cascade.marks import NO_VOXELS
from ..image.box import Box
from ..image.crop import Crop
from ..image.volume import Grid
from ..surface.surface import Surface


@dataclass(frozen=True, eq=False)
class State:
    surface: Surface
    exceptions: np.ndarray
    """(n, 3) voxels where the mask is not the spline's: kept from an earlier mask, or cut by a limit."""
    device: str = "cpu"

    @classmethod
    def empty(cls, grid: Grid) -> State:
        return cls(Surface.empty(grid), NO_VOXELS)

    @classmethod
    def showing(cls, mask: Crop, surface: Surface, device: str) -> State:
        """The state that has exactly this mask, with a surface that comes close to it."""
        own = surface.crop_on(surface.grid)
        box = own.box | mask.box
        return cls(surface, Crop(box, own.over(box) != mask.over(box)).voxels(), device)

    @cached_property
    def mask(self) -> Crop:
        own = self.surface.crop_on(self.surface.grid)
        if not len(self.exceptions):
            return own
        box = own.box | Box.around(self.exceptions)
        mask = own.over(box)
        mask[tuple((self.exceptions - box.low).T)] ^= True
        return Crop(box, mask).trimmed()

    def edited(self, surface: Surface, device: str | None = None) -> State:
        """With a locally changed surface. Exceptions hold wherever the change did not reach."""
        before, after = self.surface.at(self.exceptions), surface.at(self.exceptions)
        untouched = (np.abs(after - before) < 0.01) & ((before > 0) == (after > 0))
        return State(surface, self.exceptions[untouched], device or self.device)


class Snapshot:
    """A state kept for undo. Where it can, it holds only the coefficients that differ from an earlier snapshot's."""

    def __init__(self, state: State, earlier: Snapshot | None = None, earlier_state: State | None = None) -> None:
        surface = state.surface
        self._grid, self._knots, self._device = surface.grid, surface.knots, state.device
        self._exceptions = state.exceptions.astype(np.int32)
        self._earlier: Snapshot | None = None
        self._block: tuple[slice, ...] = ()
        if earlier_state and earlier_state.surface.coefficients.shape == surface.coefficients.shape:
            self._earlier = earlier
            self._block = Box.of_mask(earlier_state.surface.coefficients != surface.coefficients).slices
        self._coefficients = surface.coefficients[self._block].copy()

    def restore(self) -> State:
        chain = [self]
        while earlier := chain[-1]._earlier:
            chain.append(earlier)
        coefficients = chain.pop()._coefficients.copy()
        for snapshot in reversed(chain):
            coefficients[snapshot._block] = snapshot._coefficients
        return State(Surface(self._grid, self._knots, coefficients), self._exceptions.astype(int), self._device)
