"""Random anatomy-like shapes, as fields that are positive inside and near a signed distance.

Lengths are in half-widths of the scan, which spans -1 to 1 on each axis.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from ...image.separable import contract

LATTICE = 40


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A random number between two positive ones, as likely in each octave."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], waves: float) -> np.ndarray:
    """Gaussian noise of unit variance with about `waves` bumps along each axis."""
    matrices = []
    for side in shape:
        span = min(waves * rng.uniform(0.75, 1.3), side)
        weights = np.exp(-((np.linspace(0, span, side)[:, None] - np.arange(-1, span + 2)) ** 2) / 0.8)
        weights[weights < 1e-4] = 0  # denormal numbers would slow every product
        matrices.append((weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32))
    return contract(rng.standard_normal([matrix.shape[1] for matrix in matrices], np.float32), matrices)


class Shapes:
    """Draws shapes on one randomly warped lattice."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        points = np.indices((LATTICE,) * 3, np.float32) * np.float32(2 / (LATTICE - 1)) - 1
        warp = rng.uniform(0.01, 0.08)
        self._points = np.stack([axis + warp * self.noise(rng.uniform(2, 5)) for axis in points]).reshape(3, -1)

    def noise(self, waves: float) -> np.ndarray:
        """`smooth_noise` on the lattice."""
        return smooth_noise(self.rng, (LATTICE,) * 3, waves)

    def structure(self) -> np.ndarray:
        """A shape to segment, near the middle of the scan."""
        kinds = [self.organ, self.lesion, self.sausage, self.vessel, self.tree, self.sheet, self.horned, self.pair]
        return kinds[self.rng.choice(len(kinds), p=[0.15, 0.18, 0.14, 0.14, 0.06, 0.07, 0.15, 0.11])]()

    def ellipsoid(self, centre: np.ndarray, radii: np.ndarray, boxy: bool = False) -> np.ndarray:
        """Turned at random. A `boxy` one has flatter sides."""
        turn = self._rotation() / radii[:, None]
        squares = (turn.astype(np.float32) @ (self._points - centre.astype(np.float32)[:, None])) ** 2
        norm = np.sqrt(np.sqrt((squares**2).sum(0)) if boxy else squares.sum(0))
        return ((1 - norm) * float(np.prod(radii) ** (1 / 3))).reshape((LATTICE,) * 3)

    def organ(self) -> np.ndarray:
        """An ellipsoid with lobes and dents."""
        size = self.rng.uniform(0.35, 0.78)
        field = self.ellipsoid(np.zeros(3), size * self.rng.uniform(0.55, 1.2, 3), boxy=self.rng.random() < 0.15)
        for _ in range(self.rng.integers(3)):
            lobe = self.ellipsoid(self._direction() * size * 0.7, size * self.rng.uniform(0.3, 0.8, 3))
            field = _smooth_union(field, lobe, 0.05)
        for _ in range(self.rng.choice([0, 0, 1, 2])):
            dent = self.ellipsoid(self._direction() * size * 1.1, size * self.rng.uniform(0.3, 0.8, 3))
            field = -_smooth_union(-field, dent, 0.03)
        return field

    def lesion(self) -> np.ndarray:
        """A lumpy organ, at times with fingers."""
        lumps = self.rng.uniform(0, 0.06) * self.noise(8) + self.rng.uniform(0, 0.035) * self.noise(18)
        field = self.organ() + lumps
        for _ in range(self.rng.choice([0, 0, 1, 3])):  # fingers, along which it spreads
            heading = self._direction()
            path = self._path(0.3 * heading, heading, self.rng.uniform(0.3, 0.7), bend=3)
            field = _smooth_union(field, self._tube(path, self.rng.uniform(0.08, 0.2), 0.3, 2.5) + lumps, 0.03)
        return field

    def sausage(self) -> np.ndarray:
        """A short, thick, bent tube."""
        radius = self.rng.uniform(0.12, 0.26)
        return self._tube(
            self._path_through(self.rng.uniform(0.7, 1.6), bend=self.rng.uniform(0.3, 2)), radius, 0.3, 2.5
        )

    def vessel(self) -> np.ndarray:
        """A long tube that can leave the scan."""
        radius = log_uniform(self.rng, 0.06, 0.26)
        path = self._path_through(self.rng.uniform(2.2, 4), bend=log_uniform(self.rng, 0.15, 3.5))
        return self._tube(path, radius, self.rng.uniform(0, 0.15), 1.4)

    def tree(self) -> np.ndarray:
        """A vessel with branches."""
        radius = self.rng.uniform(0.07, 0.14)
        path = self._path_through(self.rng.uniform(1.2, 2.6), bend=1)
        field = self._tube(path, radius, 0.15, 1)
        for _ in range(self.rng.integers(2, 6)):
            branch = self._path(self.rng.choice(path[8:-8]), self._direction(), self.rng.uniform(0.4, 1), bend=1.5)
            field = _smooth_union(field, self._tube(branch, radius * self.rng.uniform(0.5, 0.85), 0.1, 1), 0.01)
        return field

    def sheet(self) -> np.ndarray:
        """Part of a curved wall."""
        radius = self.rng.uniform(0.4, 1.3)
        shell = self.ellipsoid(self._direction() * radius * 0.75, radius * self.rng.uniform(0.85, 1.15, 3))
        half_thickness = self.rng.uniform(0.05, 0.12) * np.exp(0.35 * self.noise(4))
        return -_smooth_union(
            np.abs(shell) - half_thickness, -self.ellipsoid(np.zeros(3), self.rng.uniform(0.5, 0.9, 3)), 0.02
        )

    def horned(self) -> np.ndarray:
        """A body with processes and arches, as bones and ventricles have."""
        size = self.rng.uniform(0.22, 0.42)
        centre = self._direction() * 0.15
        field = self.ellipsoid(centre, size * self.rng.uniform(0.6, 1.25, 3), boxy=self.rng.random() < 0.5)
        for _ in range(self.rng.integers(2, 6)):
            heading = self._direction()
            path = self._path(
                centre + heading * size * 0.6, heading, self.rng.uniform(0.4, 1.1), self.rng.uniform(1, 4)
            )
            field = _smooth_union(field, self._tube(path, self.rng.uniform(0.06, 0.14), 0.25, 2.2), 0.025)
        return field

    def pair(self) -> np.ndarray:
        """Mirrored halves, which meet broadly, by a narrow bridge or not at all."""
        axis = int(self.rng.integers(3))
        half = np.roll(self.sausage() if self.rng.random() < 0.65 else self.sheet(), self.rng.integers(3, 8), axis)
        if self.rng.random() < 0.5:
            from_midline = self._points[axis].reshape(half.shape)
            half = np.minimum(half, from_midline - self.rng.uniform(0.02, 0.08) * (1 + self.noise(3)))
        return _smooth_union(half, np.flip(half, axis) + self.rng.uniform(0, 0.03) * self.noise(4), 0.02)

    def _direction(self) -> np.ndarray:
        return self._rotation()[0]

    def _rotation(self) -> np.ndarray:
        """Any rotation, or one near the scan's axes, along which much anatomy lies."""
        if self.rng.random() < 0.7:
            return Rotation.from_quat(self.rng.normal(size=4)).as_matrix()
        axes = self.rng.permutation(np.eye(3)) * self.rng.choice([-1, 1], 3)
        return axes @ Rotation.from_rotvec(self.rng.normal(0, 0.12, 3)).as_matrix()

    def _path(self, start: np.ndarray, heading: np.ndarray, length: float, bend: float) -> np.ndarray:
        count = 20
        points, turn = [start], self.rng.normal(size=3)
        for _ in range(count):
            turn = 0.93 * turn + 0.35 * self.rng.normal(size=3)
            heading = heading + np.cross(turn, heading) * bend * length / count
            heading = heading / np.linalg.norm(heading)
            points.append(points[-1] + heading * length / count)
        return np.array(points)

    def _path_through(self, length: float, bend: float) -> np.ndarray:
        heading = self._direction()
        path = np.vstack([self._path(np.zeros(3), sign * heading, length / 2, bend)[::sign] for sign in (-1, 1)])
        return path - 0.6 * path.mean(0)

    def _tube(self, path: np.ndarray, radius: float, taper: float, flattest: float) -> np.ndarray:
        """Balls along `path`, whose radii vary by `taper` and which are squashed by up to `flattest`."""
        squash = self._rotation() * np.array([[self.rng.uniform(1, flattest)], [1], [1]])
        centres, points = (path @ squash.T).astype(np.float32), squash.astype(np.float32) @ self._points
        radii = radius * np.exp(taper * smooth_noise(self.rng, (len(path), 1, 1), 3)[:, 0])
        distances = -2 * centres @ points
        distances += (centres**2).sum(1, keepdims=True) + 1e-4
        distances += (points**2).sum(0)
        np.sqrt(distances, out=distances)
        distances -= radii
        return -distances.min(0).reshape((LATTICE,) * 3)


def _smooth_union(a: np.ndarray, b: np.ndarray, blend: float) -> np.ndarray:
    return (a + b + np.sqrt((a - b) ** 2 + 4 * blend**2)) / 2 - blend / 2
