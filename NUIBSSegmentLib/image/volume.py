"""A voxel array together with where it lies in the patient."""

from __future__ import annotations

import os

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from ..errors import InputError
from .box import Box

KJI_TO_IJK = np.eye(4)[[2, 1, 0, 3]]


def transform(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """(..., 3) points under a 4×4 affine matrix."""
    return np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3]


def as_points(points: ArrayLike, what: str) -> np.ndarray:
    """A checked (n, 3) copy; a single point becomes one row."""
    array = np.array(points, float, ndmin=2)
    if not array.size:
        return np.empty((0, 3))
    if array.ndim != 2 or array.shape[1] != 3 or not np.isfinite(array).all():
        raise InputError(f"{what} must be finite and have the shape (n, 3), but the shape is {array.shape}.")
    return array


class Grid:
    """Where the voxels of an array lie. *Voxels* are array indices (k, j, i); *points* are RAS millimetres."""

    def __init__(self, shape: ArrayLike, ijk_to_ras: ArrayLike) -> None:
        self.shape = tuple(int(side) for side in np.asarray(shape))
        self.ijk_to_ras = matrix = np.array(ijk_to_ras, float)
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
            raise InputError("ijk_to_ras must be a finite, invertible 4×4 matrix. Check the scan's spacing and axes.")
        matrix[3] = 0, 0, 0, 1
        matrix.flags.writeable = False
        self.voxel_to_ras = matrix @ KJI_TO_IJK
        self.ras_to_voxel = np.linalg.inv(self.voxel_to_ras)

    @property
    def box(self) -> Box:
        return Box.of_shape(self.shape)

    @property
    def spacing_mm(self) -> np.ndarray:
        """In array order."""
        return np.linalg.norm(self.voxel_to_ras[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.ijk_to_ras))) / 1000

    def to_ras(self, voxels: ArrayLike) -> np.ndarray:
        return transform(self.voxel_to_ras, voxels)

    def to_voxels(self, points: ArrayLike) -> np.ndarray:
        """Continuous indices, whole at voxel centres."""
        return transform(self.ras_to_voxel, points)

    def nearest_voxels(self, points: ArrayLike) -> np.ndarray:
        return np.rint(self.to_voxels(points)).astype(int)

    def box_over(self, box: Box, grid: Grid) -> Box:
        """This grid's voxels that cover `box` of another grid."""
        return Box.around(self.to_voxels(grid.to_ras(box.corners()))) & self.box

    def part(self, box: Box) -> Grid:
        """The grid of the voxels in `box`, which may reach beyond this one."""
        ijk_to_ras = self.ijk_to_ras.copy()
        ijk_to_ras[:3, 3] = self.to_ras(box.low)
        return Grid(box.shape, ijk_to_ras)

    def shares_voxels_with(self, other: Grid) -> bool:
        """Whether the two differ only in their extent and in the order and direction of their axes."""
        matrix = other.ras_to_voxel @ self.voxel_to_ras
        whole, corners = np.rint(matrix), self.box.corners()
        exact = np.allclose(transform(matrix, corners), transform(whole, corners), rtol=0, atol=0.01)
        return bool(exact and np.abs(whole[:3, :3]).sum() == 3)

    def matches(self, other: Grid) -> bool:
        corners = self.box.corners()
        return self.shape == other.shape and np.allclose(other.to_voxels(self.to_ras(corners)), corners, atol=0.01)


class Volume(Grid):
    """A scan or a mask. The array is indexed (k, j, i) and is not copied.

    >>> Volume(np.zeros((30, 20, 10)), np.diag([1, 1, 3, 1])).spacing_mm
    array([3., 1., 1.])
    """

    def __init__(self, array: ArrayLike, ijk_to_ras: ArrayLike) -> None:
        self.array = np.asarray(array)
        if self.array.ndim != 3 or not self.array.size or self.array.dtype.kind not in "biuf":
            found = f"{self.array.dtype} with the shape {self.array.shape}"
            raise InputError(f"A volume needs a 3D array of real numbers, but this is {found}.")
        super().__init__(self.array.shape, ijk_to_ras)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Volume:
        """A NIfTI, NRRD or MetaImage file, or a folder with one DICOM series."""
        from ..files.reading import read_volume  # SimpleITK loads only when a file is read

        return read_volume(path)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write `.nii`, `.nii.gz`, `.nrrd` or, for a mask, `.seg.nrrd`, whole or not at all."""
        from ..files.writing import write_volume

        write_volume(self, path)

    def cropped(self, box: Box) -> Volume:
        """A view of part of the volume, in its place."""
        return Volume(self.array[box.slices], self.part(box).ijk_to_ras)

    def upright(self) -> Volume:
        """A view whose axes i, j and k run closest to R, A and S, so that how a file was stored cannot matter."""
        directions = self.voxel_to_ras[2::-1, :3] / self.spacing_mm
        order = linear_sum_assignment(-np.abs(directions))[1]
        signs = np.where(directions[range(3), order] < 0, -1, 1)
        upright_to_voxel = np.eye(4)
        upright_to_voxel[:3, :3] = np.eye(3)[:, order] * signs
        upright_to_voxel[order, 3] = np.where(signs < 0, np.take(self.shape, order) - 1, 0)
        view = self.array.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
        return Volume(view, self.voxel_to_ras @ upright_to_voxel @ KJI_TO_IJK)
