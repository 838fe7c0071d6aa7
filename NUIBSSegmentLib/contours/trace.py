"""One traced plane, as a region that is known across the plane's whole extent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image.plane import Plane
from ..image.volume import Grid

MOST_PIXELS_A_SIDE = 160
PARALLEL_COSINE = 0.9999


def check_reach(curve: np.ndarray, grid: Grid, name: str) -> None:
    """A curve may leave the scan by up to the scan's own size."""
    room = grid.box.grown((grid.box.shape * grid.spacing_mm).max() / grid.spacing_mm)
    if not room.holds(grid.to_voxels(curve)).all():
        raise InputError(f"{name} reaches far outside the scan. Draw it on this scan.")


def check_curve(plane: Plane, curve: np.ndarray, grid: Grid, name: str) -> None:
    """A curve may stray from its plane by half a voxel, as one that was clicked on a thick slice does."""
    if len(np.unique(curve, axis=0)) < 3:
        raise InputError(f"{name} has fewer than three different points. Trace a closed outline.")
    check_reach(curve, grid, name)
    stray_mm = np.abs(plane.distance_mm(curve)).max(initial=0)
    if stray_mm > 0.5 * thickness_mm(plane, grid) + 0.01:
        raise InputError(f"{name} is not planar: it strays {stray_mm:.1f} mm from its plane. Draw it on one slice.")


def thickness_mm(plane: Plane, grid: Grid) -> float:
    """How thick a layer of voxels along the plane is."""
    return float(np.abs(plane.normal @ grid.voxel_to_ras[:3, :3]).max())


def are_parallel(a: Plane, b: Plane) -> bool:
    """To within about a degree."""
    return bool(abs(a.normal @ b.normal) > PARALLEL_COSINE)


def are_coplanar(a: Plane, b: Plane, grid: Grid) -> bool:
    """Whether two planes show the same slice of the grid."""
    return are_parallel(a, b) and bool(abs(a.distance_mm(b.origin)) < 0.25 * thickness_mm(a, grid))


def resampled(curve: np.ndarray, step_mm: float) -> np.ndarray:
    """Evenly spaced points along a closed curve."""
    closed = np.vstack([curve, curve[:1]])
    along_mm = np.r_[0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))]
    stops_mm = np.linspace(0, along_mm[-1], max(8, int(along_mm[-1] / step_mm)), endpoint=False)
    return np.transpose([np.interp(stops_mm, along_mm, coordinate) for coordinate in closed.T])


def thin(points: np.ndarray, cell_mm: float) -> np.ndarray:
    """Indices of the first point in each cell of a lattice."""
    cells = (points // cell_mm).astype(np.int64)
    return np.unique(cells @ (2**20) ** np.arange(points.shape[1]), return_index=True)[1]


def filled(curve_pixels: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The pixels within a closed (n, 2) curve: those that an odd number of its edges precede in their row."""
    starts, ends, rows = curve_pixels, np.roll(curve_pixels, -1, 0), np.arange(shape[0])[:, None]
    row, edge = np.nonzero((starts[:, 0] <= rows) != (ends[:, 0] <= rows))
    share = (row - starts[edge, 0]) / (ends[edge, 0] - starts[edge, 0])
    crossings = np.zeros(shape, int)
    np.add.at(crossings, (row, np.ceil(starts[edge, 1] + share * (ends[edge, 1] - starts[edge, 1])).astype(int)), 1)
    return crossings.cumsum(1) % 2 == 1


class Trace:
    """The inside is what the curves enclose, whichever way they run. A curve mostly within a larger one is a hole.

    :ivar outline: (n, 3) RAS points along the curves, at most about a voxel apart.
    :ivar inward: for each, the unit vector in the plane that points inside.
    """

    def __init__(self, plane: Plane, curves: Sequence[np.ndarray], voxel_mm: float) -> None:
        self.plane = plane
        self.outline = self.inward = np.empty((0, 3))
        self.deepest_mm = 0.0
        if not curves:
            return
        flat = [plane.flatten(curve) for curve in curves]
        low, high = np.vstack(flat).min(0), np.vstack(flat).max(0)
        self._pixel_mm = max(voxel_mm / 2, (high - low).max() / MOST_PIXELS_A_SIDE)
        self._low = low - 3.01 * self._pixel_mm
        shape = np.ceil((high - low) / self._pixel_mm).astype(int) + 7
        inside = np.zeros(shape, bool)
        for area in sorted((filled((c - self._low) / self._pixel_mm, shape) for c in flat), key=np.sum, reverse=True):
            inside[area] = 2 * np.count_nonzero(inside[area]) <= np.count_nonzero(area)
        if not inside.any():
            return
        depths = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
        self._depths_mm = (depths - np.where(inside, 0.5, -0.5)) * self._pixel_mm
        self.deepest_mm = float(self._depths_mm.max())
        loops = [resampled(curve, voxel_mm) for curve in flat]
        points = np.vstack(loops)
        tangents = np.vstack([np.roll(loop, -1, 0) - np.roll(loop, 1, 0) for loop in loops])
        left = tangents[:, ::-1] * [-1, 1] / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-12)
        rise = self._depth_at(points + self._pixel_mm * left) - self._depth_at(points - self._pixel_mm * left)
        bounding = np.abs(rise) > 0.1 * self._pixel_mm
        self.outline, self.inward = plane.lift(points[bounding]), (np.sign(rise)[:, None] * left)[bounding] @ plane.axes

    @property
    def is_empty(self) -> bool:
        """Whether the plane is known to miss the structure."""
        return not len(self.outline)

    def depth_mm(self, points: np.ndarray) -> np.ndarray:
        """The signed distance to the curves of (n, 3) points projected onto the plane: positive inside."""
        return np.full(len(points), -np.inf) if self.is_empty else self._depth_at(self.plane.flatten(points))

    def crossing_plane(self) -> Plane:
        """At right angles to this one, along the length of its largest region."""
        points = max((points for points, _ in self.regions()), key=len)
        flat = self.plane.flatten(points)
        across = np.linalg.eigh((flat - flat.mean(0)).T @ (flat - flat.mean(0)))[1][:, 0] @ self.plane.axes
        return Plane(points[0], across)

    def regions(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The (n, 3) RAS points of each connected region and their depths, the deepest first."""
        if self.is_empty:
            return []
        labels, count = ndimage.label(self._depths_mm > 0)
        found = []
        for label in range(1, count + 1):
            pixels, depths_mm = np.argwhere(labels == label), self._depths_mm[labels == label]
            order = np.argsort(-depths_mm, kind="stable")
            found.append((self.plane.lift(self._low + pixels[order] * self._pixel_mm), depths_mm[order]))
        return found

    def _depth_at(self, flat_mm: np.ndarray) -> np.ndarray:
        pixels = (flat_mm - self._low) / self._pixel_mm
        held = np.clip(pixels, 0, np.subtract(self._depths_mm.shape, 1))
        beyond_mm = np.linalg.norm(pixels - held, axis=1) * self._pixel_mm
        depths_mm = ndimage.map_coordinates(self._depths_mm, held.T, order=1)
        return np.where(beyond_mm > 0, -np.hypot(depths_mm, beyond_mm), depths_mm)
