"""Radial basis function interpolation with the kernel r and a constant term."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

KERNEL_VALUES_AT_ONCE = 200_000


class Interpolant:
    """The planes paper's kernel r² ln r is the thin-plate spline only in 2D; r is its counterpart in 3D.

    :param slack_mm: lets the function miss centres that are about this close and disagree.
    """

    def __init__(self, centres: np.ndarray, values: np.ndarray, slack_mm: float = 1e-6) -> None:
        self._middle = centres.mean(0)
        system = np.pad(cdist(centres, centres), (0, 1), constant_values=1)
        system[np.diag_indices(len(centres) + 1)] = [*np.full(len(centres), -slack_mm), 0]
        solution = linalg.lu_solve(linalg.lu_factor(system, overwrite_a=True), np.r_[values, 0])
        self._weights, self._constant = solution[:-1].astype(np.float32), np.float32(solution[-1])
        offsets = centres - self._middle
        self._lifted = np.vstack([-2 * offsets.T, np.ones(len(centres)), (offsets**2).sum(1)]).astype(np.float32)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Squared distances come from one matrix product, in batches that stay in the cache."""
        offsets = points - self._middle
        lifted = np.column_stack([offsets, (offsets**2).sum(1), np.ones(len(points))]).astype(np.float32)
        values = np.empty(len(points), np.float32)
        size = KERNEL_VALUES_AT_ONCE // len(self._weights) + 1
        for start in range(0, len(points), size):
            kernel = lifted[start : start + size] @ self._lifted
            values[start : start + size] = np.sqrt(np.abs(kernel, out=kernel), out=kernel) @ self._weights
        return values + self._constant
