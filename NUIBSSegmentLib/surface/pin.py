"""Constraints at scattered points: strokes keep to their side, and contours and drags stay on the surface."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from ..image.box import Box
from .basis import scattered_basis
from .surface import Surface

SIDE_MARGIN = 0.06
ON_TOLERANCE = 0.03
ROUNDS = 6


class Pins(NamedTuple):
    """Places where the field must have a certain sign, or be zero."""

    voxels: np.ndarray
    """(n, 3) positions on the surface's grid."""
    sides: np.ndarray
    """1 for inside, −1 for outside and 0 for on the surface."""

    @classmethod
    def at(cls, voxels: np.ndarray, side: int) -> Pins:
        """At (n, 3) positions that all have one side."""
        return cls(voxels, np.full(len(voxels), side))

    @classmethod
    def join(cls, groups: list[Pins]) -> Pins:
        """The pins of all groups."""
        return cls(
            np.vstack([np.empty((0, 3)), *(g.voxels for g in groups)]), np.concatenate([[], *(g.sides for g in groups)])
        )

    def only(self, chosen: np.ndarray) -> Pins:
        """Those that a boolean array chooses."""
        return Pins(self.voxels[chosen], self.sides[chosen])

    def met_by(self, surface: Surface) -> Pins:
        """Those that a surface roughly meets, and so that no later input has overruled."""
        field = surface.at(self.voxels)
        return self.only(np.where(self.sides == 0, np.abs(field) < 4 * ON_TOLERANCE, self.sides * field > 0))

    def broken_by(self, field: np.ndarray) -> np.ndarray:
        """For each pin, whether the field's value there misses it."""
        return np.where(self.sides == 0, np.abs(field) > ON_TOLERANCE, self.sides * field < SIDE_MARGIN / 6)


NO_PINS = Pins.join([])


def pin(surface: Surface, pins: Pins) -> Surface:
    """The least change of coefficients that meets the pins, with knots added where those at hand cannot."""
    for gap_voxels in (6, 3, 1):
        field = surface.at(pins.voxels)
        broken = pins.broken_by(field)
        if not broken.any():
            break
        box = Box.around(pins.voxels[broken]).grown(1)
        near = box.grown(8).holds(pins.voxels) & (pins.sides * field < 0.6)
        surface = _nudge(surface.covering(box, gap_voxels), pins.only(near), field[near])
    return surface


def _nudge(surface: Surface, pins: Pins, field: np.ndarray) -> Surface:
    """An active-set method: each round solves for all the pins that have been broken so far."""
    full = scattered_basis(surface.knots, pins.voxels)
    used = np.bincount(full.indices, minlength=full.shape[1]) > 0
    basis = csr_array((full.data, (np.cumsum(used) - 1)[full.indices], full.indptr))
    active, change = np.zeros(len(field), bool), np.zeros(basis.shape[1])
    for _ in range(ROUNDS):
        now = field + basis @ change
        broken = pins.broken_by(now)
        if not broken.any():
            break
        active |= broken
        wanted = pins.sides * np.maximum(SIDE_MARGIN, pins.sides * now)
        change += lsqr(basis[np.flatnonzero(active)], (wanted - now)[active], damp=0.02, iter_lim=25)[0]
    coefficients = surface.coefficients.copy()
    coefficients.reshape(-1)[used] += change
    return Surface(surface.grid, surface.knots, coefficients)
