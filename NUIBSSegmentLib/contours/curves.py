"""Closed curves and the few points that control them."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from .trace import resampled

POINTS_A_SPAN = 10
MOST_CONTROL_POINTS = 120


def through(control_points: np.ndarray) -> np.ndarray:
    """The smooth closed curve through (n, 3) control points."""
    closed = np.vstack([control_points, control_points[:1]])
    spline = CubicSpline(np.arange(len(closed)), closed, bc_type="periodic")
    return spline(np.arange(len(control_points) * POINTS_A_SPAN) / POINTS_A_SPAN)


def straight_through(control_points: np.ndarray) -> np.ndarray:
    """The closed polygon through (n, 3) control points, with as many points as `through` gives."""
    ends = np.roll(control_points, -1, axis=0)
    return np.linspace(control_points, ends, POINTS_A_SPAN, endpoint=False, axis=1).reshape(-1, 3)


def control_points_of(curve: np.ndarray, tolerance_mm: float) -> np.ndarray:
    """Those that `through` made the curve from. For any other curve, the fewest evenly spaced ones that follow it."""
    own = curve[::POINTS_A_SPAN]
    if len(own) >= 3 and len(curve) == len(own) * POINTS_A_SPAN and np.allclose(through(own), curve, atol=1e-4):
        return own
    dense = resampled(curve, tolerance_mm / 2)
    for count in np.unique(np.geomspace(8, MOST_CONTROL_POINTS, 12).astype(int)):
        points = dense[np.arange(min(count, len(dense))) * len(dense) // min(count, len(dense))]
        if KDTree(resampled(through(points), tolerance_mm / 2)).query(dense)[0].max() <= tolerance_mm:
            break
    return points
