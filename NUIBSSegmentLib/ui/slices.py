"""Slice views as planes, and turning one to another plane."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersSources import vtkRegularPolygonSource

from ..image.plane import Plane
from ..scene.mrml import Node, Temporaries, from_matrix, to_matrix, to_world

UNDER_WAY_COLOUR = (0.2, 0.9, 1.0)
ORIENTATIONS = "Sagittal", "Coronal", "Axial"
"""For each axis of RAS, Slicer's name for the view across it."""
SIDES = "LR", "PA", "IS"
"""For each axis of RAS, the letters of its negative and positive sides."""


def nearest_axis(normal: np.ndarray) -> int:
    """Of RAS."""
    return int(np.abs(normal).argmax())


def plane_of(slice_node: Node) -> Plane:
    """What a slice view shows, in the world."""
    slice_to_ras = from_matrix(slice_node.GetSliceToRAS())
    return Plane(slice_to_ras[:3, 3], slice_to_ras[:3, 2])


class TurnedView:
    """A slice view that shows other planes until it is restored."""

    def __init__(self, slice_node: Node) -> None:
        self.node = slice_node
        self._before = from_matrix(slice_node.GetSliceToRAS()), slice_node.GetXYZOrigin()

    def turn_to(self, plane: Plane, centre: np.ndarray) -> None:
        """By the least rotation from a familiar orientation, so the patient is never upside down or mirrored."""
        slice_to_ras, axes = np.eye(4), self._familiar_axes(plane)
        normal = axes[:, 2]
        turn = Rotation.align_vectors([np.copysign(1, plane.normal @ normal) * plane.normal], [normal])[0]
        slice_to_ras[:3, :3], slice_to_ras[:3, 3] = turn.as_matrix() @ axes, plane.project(centre)
        self._place(slice_to_ras, (0, 0, 0))

    def restore(self) -> None:
        """Put the view back as the user had it."""
        self._place(*self._before)

    def _familiar_axes(self, plane: Plane) -> np.ndarray:
        """The columns right, up and normal of the nearest standard view, or of the user's own if it is of that kind."""
        own, across = self._before[0][:3, :3], nearest_axis(plane.normal)
        if nearest_axis(own[:, 2]) == across:
            return own
        return np.reshape(self.node.GetSliceOrientationPreset(ORIENTATIONS[across]).GetData(), (3, 3))

    def _place(self, slice_to_ras: np.ndarray, pan_mm: tuple[float, ...]) -> None:
        self.node.GetSliceToRAS().DeepCopy(to_matrix(slice_to_ras))
        self.node.SetXYZOrigin(*pan_mm)
        self.node.UpdateMatrices()


class PlaneRing:
    """Shows a plane in 3D as a ring around the surface, which the slice itself would hide."""

    def __init__(self, surface_node: Node) -> None:
        self._surface_node, self._ring = surface_node, vtkRegularPolygonSource()
        self._ring.SetNumberOfSides(64)
        self._ring.GeneratePolygonOff()
        self.temporaries = Temporaries(surface_node)
        self.node = self.temporaries.add("vtkMRMLModelNode", "plane", "vtkMRMLModelDisplayNode")
        self.node.SetSelectable(False)
        self.node.SetAndObservePolyData(self._ring.GetOutput())
        display = self.node.GetDisplayNode()
        display.SetColor(UNDER_WAY_COLOUR)
        display.SetLighting(False)
        display.SetLineWidth(2)

    def refresh(self, plane: Plane | None) -> None:
        """Show a world plane, or none."""
        mesh = self._surface_node.GetPolyData()
        self.node.SetDisplayVisibility(bool(plane and mesh and mesh.GetNumberOfPoints()))
        if plane and self.node.GetDisplayVisibility():
            local = plane.moved(np.linalg.inv(to_world(self.node)))
            self._ring.SetCenter(local.project(np.array(mesh.GetCenter())))
            self._ring.SetNormal(local.normal)
            self._ring.SetRadius(0.45 * mesh.GetLength())
            self._ring.Update()
