"""A plane in the patient."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .volume import as_coordinates, as_points, transform


class Plane:
    """Through the RAS point `origin`. `normal` is stored with unit length.

    >>> Plane([0, 0, 5], [0, 0, 2]).distance_mm([[1, 1, 8]])
    array([3.])
    """

    def __init__(self, origin: ArrayLike, normal: ArrayLike) -> None:
        self.origin = as_points(origin, "A plane's origin", count=1)[0]
        direction = as_points(normal, "A plane's normal", count=1)[0]
        if not direction.any():
            raise InputError("A plane's normal cannot be zero.")
        self.normal = direction / np.linalg.norm(direction)
        first = np.cross(self.normal, np.eye(3)[np.abs(self.normal).argmin()])
        first /= np.linalg.norm(first)
        self.axes = np.array([first, np.cross(self.normal, first)])

    def __repr__(self) -> str:
        return f"Plane(origin={self.origin.round(2).tolist()}, normal={self.normal.round(4).tolist()})"

    @classmethod
    def through(cls, points: ArrayLike) -> Plane:
        """The least-squares plane of (n, 3) points."""
        points = as_points(points, "A plane's points")
        if not len(points):
            raise InputError("A plane cannot pass through no points. Give three or more.")
        centred = points - points.mean(0)
        return cls(points.mean(0), np.linalg.eigh(centred.T @ centred)[1][:, 0])

    def moved(self, matrix: np.ndarray) -> Plane:
        """Under a 4×4 affine matrix."""
        return Plane(transform(matrix, self.origin), self.normal @ np.linalg.inv(matrix[:3, :3]))

    def project(self, points: np.ndarray) -> np.ndarray:
        """The nearest points in the plane."""
        return self.lift(self.flatten(points))

    def distance_mm(self, points: ArrayLike) -> np.ndarray:
        """Positive on the side that the normal points to."""
        return (as_coordinates(points) - self.origin) @ self.normal

    def flatten(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) millimetres along `axes`."""
        return (as_coordinates(points) - self.origin) @ self.axes.T

    def lift(self, flat_mm: np.ndarray) -> np.ndarray:
        """The inverse of `flatten`, for points in the plane."""
        return self.origin + flat_mm @ self.axes
