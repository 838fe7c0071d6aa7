"""Slice views as planes, and turning one to a suggested plane."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from ..image.plane import Plane
from ..scene.mrml import Node, from_matrix, to_matrix


def plane_of(slice_node: Node) -> Plane:
    """What a slice view shows, in the world."""
    slice_to_ras = from_matrix(slice_node.GetSliceToRAS())
    return Plane(slice_to_ras[:3, 3], slice_to_ras[:3, 2])


class TurnedView:
    """A slice view that shows suggested planes, in 3D too, until it is restored."""

    def __init__(self, slice_node: Node) -> None:
        self.node = slice_node
        self._before = from_matrix(slice_node.GetSliceToRAS()), slice_node.GetXYZOrigin(), slice_node.GetSliceVisible()

    def turn_to(self, plane: Plane, centre: np.ndarray) -> None:
        """By the least rotation from how the user had it, so that up stays up as far as it can."""
        slice_to_ras = self._before[0].copy()
        normal = slice_to_ras[:3, 2]
        turn = Rotation.align_vectors([np.copysign(1, plane.normal @ normal) * plane.normal], [normal])[0]
        slice_to_ras[:3, :3], slice_to_ras[:3, 3] = turn.as_matrix() @ slice_to_ras[:3, :3], plane.project(centre)
        self._place(slice_to_ras, (0, 0, 0), True)

    def restore(self) -> None:
        """Put the view back as the user had it."""
        self._place(*self._before)

    def _place(self, slice_to_ras: np.ndarray, pan_mm: tuple[float, ...], in_3d: bool) -> None:
        self.node.GetSliceToRAS().DeepCopy(to_matrix(slice_to_ras))
        self.node.SetXYZOrigin(*pan_mm)
        self.node.SetSliceVisible(in_3d)
        self.node.UpdateMatrices()
