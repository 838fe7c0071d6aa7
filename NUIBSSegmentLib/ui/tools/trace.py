"""Trace: drawing a contour, and moving its points afterwards."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...contours.curves import control_points_of, through
from ...contours.trace import are_coplanar
from ...editing.inputs import Contours
from ...editing.job import InputId
from ...errors import InputError
from ...scene.draggable_points import DraggablePoints
from ...scene.erasing import standing_curves
from ...scene.logic import SegmentLogic
from ...scene.mrml import Node
from ..ink import Ink, View
from ..slices import plane_of
from .gesture import CLICK_PIXELS, Gesture

CONTOUR_COLOUR = (0.3, 1.0, 0.5)


class Tracing(Gesture):
    """A drag is a whole contour. A click adds a point, or closes the contour at either end."""

    def __init__(self, view: View, voxel_mm: float) -> None:
        super().__init__(view)
        self._voxel_mm, self._pressed_at = voxel_mm, 0

    def press(self, point: np.ndarray) -> None:
        """Begins a click or a drag."""
        self._pressed_at = len(self.points)
        super().press(point)

    def release(self) -> bool:
        """Returns whether the contour is closed."""
        pixel_mm = self.view.pixel_mm
        if np.ptp(self.points[self._pressed_at :], axis=0).max() > 2 * CLICK_PIXELS * pixel_mm and self._pressed_at < 2:
            freehand = np.array(self.points[self._pressed_at :])  # a single click before it was a slip
            self.points = list(control_points_of(freehand, max(1.5 * pixel_mm, 0.5 * self._voxel_mm)))
            return True
        *earlier, clicked = self.points = [*self.points[: self._pressed_at], self.points[-1]]
        if not any(np.linalg.norm(clicked - end) < CLICK_PIXELS * pixel_mm for end in earlier[:1] + earlier[-1:]):
            return False
        self.points = earlier
        return len(earlier) >= 3

    def draw(self, ink: Ink, pointer: np.ndarray) -> None:
        """As a thin line."""
        if self.points:
            ink.draw(self.view, [*self.points, pointer], 0, CONTOUR_COLOUR)
        else:
            ink.wipe()

    def give_to(self, logic: SegmentLogic) -> None:
        """As a smooth closed curve through its points."""
        if len(self.points) < 3:
            raise InputError("A contour needs three points or more. Click them, or trace with the button down.")
        logic.add_contours(self.plane, [through(self.plane.project(np.array(self.points)))])


class Curves:
    """A closed curve for each traced one that no later one has replaced."""

    def __init__(self, logic: SegmentLogic) -> None:
        self._logic, self._drawn = logic, dict[InputId, Contours]()
        self._curves: dict[tuple[InputId, int], DraggablePoints] = {}

    @property
    def handles(self) -> list[DraggablePoints]:
        """The curves that are shown."""
        return list(self._curves.values())

    def crossing(self, slice_node: Node) -> list[DraggablePoints]:
        """Those that do not lie on a view's plane."""
        source = self._logic.source
        plane = source.plane_to_local(plane_of(slice_node))
        return [c for (n, _), c in self._curves.items() if not are_coplanar(self._drawn[n].plane, plane, source.scan)]

    def refresh(self, movable: bool) -> None:
        """Follow the segment's inputs."""
        drawn = {handle: edit for handle, edit in self._logic.inputs.items() if isinstance(edit, Contours)}
        if drawn != self._drawn:
            self._show(drawn)
        for handles in self.handles:
            handles.node.SetLocked(not movable)

    def remove(self) -> None:
        """Take the curves out of the scene."""
        self._show({})

    def _show(self, drawn: dict[InputId, Contours]) -> None:
        scan, standing = self._logic.source.scan, standing_curves(self._logic.segmenter) if drawn else {}
        wanted = {(handle, number): drawn[handle].curves[number] for handle in standing for number in standing[handle]}
        for key in list(self._curves):
            if key not in wanted or drawn[key[0]] is not self._drawn[key[0]]:
                self._curves.pop(key).remove()
        self._drawn = drawn
        for key in wanted.keys() - self._curves.keys():
            node, moved = self._logic.segmentation_node, partial(self._moved, key)
            self._curves[key] = handles = DraggablePoints(
                node, "vtkMRMLMarkupsClosedCurveNode", "contour", CONTOUR_COLOUR, moved
            )
            display = handles.node.GetDisplayNode()
            display.SetGlyphScale(1.8)
            display.SetLineThickness(0.15)
            display.SetLineColorFadingStart(0.3 * scan.spacing_mm.min())
            display.SetLineColorFadingEnd(scan.spacing_mm.min())
            display.SetFillVisibility(False)
            handles.show(control_points_of(wanted[key], 0.4 * scan.spacing_mm.min()))

    def _moved(self, key: tuple[InputId, int], index: int, point: np.ndarray, released: bool) -> None:
        if released and key[0] in self._logic.inputs:
            points = self._curves[key].points.copy()
            points[index] = point
            self._logic.move_contour(*key, self._logic.source.to_world(points))
