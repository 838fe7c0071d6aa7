"""What the user can drag: knots, the points of contours, and the limiting box. Each follows the segment's history."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..contours.curves import control_points_of
from ..contours.trace import are_coplanar, merge_coplanar
from ..editing.inputs import Contours
from ..editing.result import Result
from ..history.steps import InputId
from ..image.box import Box
from ..image.volume import transform
from ..scene.draggable_points import DraggablePoints
from ..scene.logic import KNOT_COLOUR, SegmentLogic
from ..scene.mrml import Node, Temporaries, from_matrix, nodes_of, to_matrix
from ..surface.handles import outline_handles
from .slices import plane_of

KNOTS_A_SLICE = 14
CONTOUR_COLOUR = (0.3, 1.0, 0.5)


class Knots:
    """The segment's knots, and for each slice view some on the outline that it shows."""

    def __init__(self, logic: SegmentLogic) -> None:
        self._logic = logic
        self._on_slices: dict[Node, DraggablePoints] = {}
        self._shown: dict[Node, tuple] = {}

    @property
    def handles(self) -> list[DraggablePoints]:
        return [handles for handles in (self._logic.knots, *self._on_slices.values()) if handles]

    def refresh(self, result: Result | None) -> None:
        for handles in self.handles:
            handles.node.SetLocked(result is None)
        if not result or any(handles.held for handles in self.handles):
            return
        self._logic.pull = None
        scene = self._logic.show_knots().GetScene()
        for view in nodes_of(scene, "vtkMRMLSliceNode"):
            plane = self._logic.source.plane_to_local(plane_of(view))
            source = result, plane.normal.round(6).tolist(), round(plane.origin @ plane.normal, 4)
            if self._shown.get(view) != source:
                self._shown[view] = source
                self._of(view).show(outline_handles(result.surface, result.surface.section(plane), KNOTS_A_SLICE))

    def remove(self) -> None:
        self._logic.hide_knots()
        while self._on_slices:
            self._on_slices.popitem()[1].remove()
        self._shown.clear()

    def _of(self, view: Node) -> DraggablePoints:
        def moved(index: int, point: np.ndarray, released: bool) -> None:
            self._logic.move_knot(index, self._logic.source.to_world(point), released, self._on_slices[view])

        if view not in self._on_slices:
            node, name = self._logic.segmentation_node, f"knots on {view.GetName()}"
            self._on_slices[view] = DraggablePoints(node, "vtkMRMLMarkupsFiducialNode", name, KNOT_COLOUR, moved)
            self._on_slices[view].node.GetDisplayNode().AddViewNodeID(view.GetID())
        return self._on_slices[view]


class Curves:
    """A closed curve for each traced one that no later one has replaced."""

    def __init__(self, logic: SegmentLogic) -> None:
        self._logic, self._drawn = logic, dict[InputId, Contours]()
        self._curves: dict[tuple[InputId, int], DraggablePoints] = {}

    @property
    def handles(self) -> list[DraggablePoints]:
        return list(self._curves.values())

    def crossing(self, slice_node: Node) -> list[DraggablePoints]:
        source = self._logic.source
        plane = source.plane_to_local(plane_of(slice_node))
        return [c for (n, _), c in self._curves.items() if not are_coplanar(self._drawn[n].plane, plane, source.scan)]

    def refresh(self, movable: bool) -> None:
        drawn = {handle: edit for handle, edit in self._logic.inputs.items() if isinstance(edit, Contours)}
        if drawn != self._drawn:
            self._drawn = drawn
            self._rebuild()
        for handles in self.handles:
            handles.node.SetLocked(not movable)

    def remove(self) -> None:
        self._drawn = {}
        self._rebuild()

    def _rebuild(self) -> None:
        scan = self._logic.source.scan
        merged = merge_coplanar([(edit.plane, edit.curves) for edit in self._drawn.values()], scan)
        living = {id(curve) for _, curves in merged for curve in curves}
        wanted = {
            (handle, number): curve
            for handle, edit in self._drawn.items()
            for number, curve in enumerate(edit.curves)
            if id(curve) in living
        }
        for key in self._curves.keys() - wanted.keys():
            self._curves.pop(key).remove()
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


class LimitBox:
    """A region of interest along the voxels' axes."""

    def __init__(self, logic: SegmentLogic) -> None:
        self._logic, self._shown = logic, list[InputId]()
        self.temporaries = Temporaries(logic.segmentation_node)
        self.node: Node = None

    def refresh(self) -> None:
        limits = self._logic.limits
        if list(limits) != self._shown:
            self.remove()
            self._shown = list(limits)
            for box in limits.values():
                self._show(box)

    def remove(self) -> None:
        if self.node:
            self.node.RemoveObserver(self._observer)
        self.temporaries.remove()
        self.node = None

    def _show(self, box: Box) -> None:
        scan = self._logic.source.scan
        self.node = self.temporaries.add("vtkMRMLMarkupsROINode", "limit", "vtkMRMLMarkupsROIDisplayNode")
        box_to_ras = scan.voxel_to_ras / [*scan.spacing_mm, 1]
        box_to_ras[:3, 3] = scan.to_ras((box.low + box.high - 1) / 2)
        self.node.SetSize(box.shape * scan.spacing_mm)
        self.node.SetAndObserveObjectToNodeMatrix(to_matrix(box_to_ras))
        display = self.node.GetDisplayNode()
        display.SetFillVisibility(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetTranslationHandleVisibility(False)
        display.SetGlyphScale(0)
        self._observer = self.node.AddObserver(self.node.PointEndInteractionEvent, self._resized)

    def _resized(self, *_: object) -> None:
        corners_mm = np.outer([-0.5, 0.5], self.node.GetSize())
        self._logic.limit_to(transform(from_matrix(self.node.GetObjectToWorldMatrix()), corners_mm))


class Markups:
    def __init__(self, logic: SegmentLogic) -> None:
        self.knots, self.curves, self.limit = Knots(logic), Curves(logic), LimitBox(logic)

    @property
    def are_intact(self) -> bool:
        return all(part.temporaries.are_intact for part in self._parts())

    def are_hovered_in(self, slice_node: Node) -> bool:
        """A contour that only crosses the slice does not count: a new one must be traced right through its points."""
        crossing = [handles.node.GetDisplayNode() for handles in self.curves.crossing(slice_node)]
        return any(display not in crossing for display in self._hovered())

    def unhover(self) -> None:
        """A handle stays marked if the mouse left its view in one jump. Slicer marks it again if the mouse is on it."""
        for display in self._hovered():
            display.SetActiveComponent(display.ComponentNone, -1)

    def refresh(self, result: Result | None, tool: str) -> None:
        if tool == "knots":
            self.knots.refresh(result)
        else:
            self.knots.remove()
        self.curves.refresh(movable=tool == "trace")
        self.limit.refresh()

    def remove(self) -> None:
        for part in (self.knots, self.curves, self.limit):
            part.remove()

    def _hovered(self) -> list[Node]:
        """The displays with a handle under the mouse. A curve's line is none, so that it can be traced over."""
        displays = [part.node.GetDisplayNode() for part in self._parts() if part.node]
        return [d for d in displays if d and d.GetActiveComponentType() not in (d.ComponentNone, d.ComponentLine)]

    def _parts(self) -> list[DraggablePoints | LimitBox]:
        return [*self.knots.handles, *self.curves.handles, self.limit]
