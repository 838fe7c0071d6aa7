"""Knots: handles that pull the surface."""

from __future__ import annotations

import numpy as np

from ...editing.result import Result
from ...scene.draggable_points import DraggablePoints
from ...scene.logic import KNOT_COLOUR, SegmentLogic
from ...scene.mrml import Node, nodes_of
from ...surface.handles import outline_handles
from ..slices import plane_of

KNOTS_A_SLICE = 14


class Knots:
    """The segment's knots, and for each slice view some on the outline that it shows."""

    def __init__(self, logic: SegmentLogic) -> None:
        self._logic = logic
        self._on_slices: dict[Node, DraggablePoints] = {}
        self._shown: dict[Node, tuple] = {}

    @property
    def handles(self) -> list[DraggablePoints]:
        """The point lists that are shown."""
        return [handles for handles in (self._logic.knots, *self._on_slices.values()) if handles]

    def refresh(self, result: Result | None) -> None:
        """Put the knots on a result. Without one, which is being computed, they are locked."""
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
        """Take the knots out of the scene."""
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
