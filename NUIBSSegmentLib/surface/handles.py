"""Points on the surface for the user to pull, spread evenly over the knots and so denser where they are."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from .pin import ON_TOLERANCE
from .surface import Surface


def handles_of(surface: Surface, count: int) -> np.ndarray:
    """(n, 3) RAS points where lines of knots cross the surface."""
    lattice = [
        axis[(axis > -0.5) & (axis < side - 0.5)] for axis, side in zip(surface.knots, surface.grid.shape, strict=True)
    ]
    inside = surface.sample(lattice) > 0
    crossings = [np.argwhere(np.diff(inside, axis=axis)) for axis in range(3)]
    starts = np.vstack(crossings)
    steps = np.repeat(np.eye(3, dtype=int), [len(group) for group in crossings], axis=0)
    chosen = spread(starts + steps / 2, count, closest=1.5)
    starts, steps = starts[chosen], steps[chosen]
    low, high = (
        np.transpose([axis[index] for axis, index in zip(lattice, ends.T, strict=True)])
        for ends in (starts, starts + steps)
    )
    shares = np.linspace(0, 1, 9)
    fields = surface.at((low + shares[:, None, None] * (high - low)).reshape(-1, 3)).reshape(len(shares), -1)
    before, column = np.diff(fields > 0, axis=0).argmax(0), np.arange(len(low))
    near, far = fields[before, column], fields[before + 1, column]
    share = shares[before] + shares[1] * np.clip(near / (near - far), 0, 1)
    return surface.grid.to_ras(low + share[:, None] * (high - low))


def outline_handles(surface: Surface, outline: list[np.ndarray], count: int) -> np.ndarray:
    """(n, 3) RAS points of a section's curves."""
    points = np.vstack([np.empty((0, 3)), *outline])
    voxels = surface.grid.to_voxels(points)
    knot_numbers = [
        np.interp(along, axis, np.arange(len(axis))) for along, axis in zip(voxels.T, surface.knots, strict=True)
    ]
    return points[spread(np.transpose(knot_numbers), count, closest=1)]


def spread(positions: np.ndarray, count: int, closest: float) -> np.ndarray:
    """Indices of at most `count` positions, each the farthest from those before it."""
    chosen: list[int] = []
    squares = np.full(len(positions), np.inf)
    while len(chosen) < count and len(positions) and squares.max() >= closest**2:
        chosen.append(int(squares.argmax()))
        offsets = positions - positions[chosen[-1]]
        np.minimum(squares, np.einsum("ij,ij->i", offsets, offsets), out=squares)
    return np.array(chosen, int)


def kept_on(surface: Surface, earlier: np.ndarray) -> np.ndarray:
    """DraggablePoints for a changed surface. Earlier ones that are still on it keep their place and their index."""
    fresh = surface.handles()
    kept = np.abs(surface.evaluate(earlier)) < 2 * ON_TOLERANCE if len(earlier) else np.zeros(0, bool)
    if not len(fresh) or not kept.any():
        return fresh
    handles = np.vstack([earlier, fresh[len(earlier) :]])
    gaps_mm = cdist(fresh, earlier[kept]).min(1)
    for index in np.r_[np.flatnonzero(~kept), len(earlier) : len(handles)]:
        handles[index] = fresh[gaps_mm.argmax()]
        gaps_mm = np.minimum(gaps_mm, np.linalg.norm(fresh - handles[index], axis=1))
    return handles
