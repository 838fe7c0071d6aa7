"""Results kept for undo, most of them as a small difference from an earlier one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..editing.state import State
from ..image.box import Box
from ..image.crop import Crop
from ..image.volume import Grid
from ..surface.surface import UNCHANGED, Surface

LONGEST_CHAIN = 12
"""After this many differences a whole result is kept, so that no undo must add up more."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """How a state differs from the `earlier` snapshot's, or from the empty state."""

    earlier: Snapshot | None
    knots: list[np.ndarray]
    first_spline: np.ndarray
    coefficients: np.ndarray
    """The block that has changed, which begins at `first_spline`."""
    flipped: Crop
    """The voxels that have changed side."""
    is_first_guess: bool
    edited: Crop | None
    device: str

    @classmethod
    def of(cls, state: State, earlier: Snapshot | None, earlier_state: State) -> Snapshot:
        """Of a state that follows `earlier_state`, which is what `earlier` restores."""
        surface = state.surface
        if not earlier or len(earlier.chain()) > LONGEST_CHAIN or not surface.has_knots_of(earlier_state.surface):
            earlier, block, flipped = None, Box.of_shape(surface.coefficients.shape), state.mask
        else:
            change = surface.coefficients - earlier_state.surface.on_knots(surface.knots).coefficients
            block, flipped = Box.of_mask(np.abs(change) > UNCHANGED), earlier_state.mask.differences(state.mask)
        coefficients = surface.coefficients[block.slices].copy()
        how = state.is_first_guess, state.edited, state.device
        return cls(earlier, list(surface.knots), block.low, coefficients, flipped, *how)

    def restore(self, grid: Grid) -> State:
        """The state, on the scan that it was made for."""
        state = State.empty(grid)
        for snapshot in self.chain():
            state = snapshot.after(state)
        return state

    def after(self, earlier_state: State) -> State:
        """As `restore`, given what the earlier snapshot restores."""
        grid, coefficients, mask = earlier_state.surface.grid, self.coefficients, self.flipped
        if self.earlier:
            coefficients = earlier_state.surface.on_knots(self.knots).coefficients.copy()
            coefficients[Box.of_shape(self.coefficients.shape).shifted(self.first_spline).slices] = self.coefficients
            mask = earlier_state.mask.differences(self.flipped)
        return State(Surface(grid, self.knots, coefficients), mask, self.is_first_guess, self.edited, self.device)

    def chain(self) -> list[Snapshot]:
        """From the whole result that this one builds on, up to itself."""
        return [*self.earlier.chain(), self] if self.earlier else [self]
