"""Distances from the strokes that grow wherever the intensity changes."""

from __future__ import annotations

import numpy as np

FAR = 12.0
COST_PER_CELL = 0.02
ROUNDS = 3


def geodesic_distances(intensity: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Distances (set, k, j, i), at most `FAR`, from each set of boolean `seeds` (set, k, j, i), by plane sweeps."""
    costs = []
    for axis in range(3):
        jumps = np.abs(np.diff(np.ascontiguousarray(intensity.transpose(np.roll([0, 1, 2], -axis))), axis=0))
        noise = np.median(jumps[::3, ::3, ::3])
        costs.append(COST_PER_CELL + jumps * jumps / (jumps + 2 * noise + 1e-3))
    distances = np.where(seeds, np.float32(0), np.float32(FAR)).transpose(1, 0, 2, 3)
    for cost in costs * ROUNDS:
        distances = np.ascontiguousarray(distances)
        planes = list(distances)
        for sweep, steps in ((planes, cost), (planes[::-1], cost[::-1])):
            for before, after, step in zip(sweep, sweep[1:], steps, strict=False):
                np.minimum(after, before + step, out=after)
        distances = distances.transpose(2, 1, 3, 0)
    return distances.transpose(1, 0, 2, 3)
