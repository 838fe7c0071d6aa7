"""What the user can drag: knots, the points of contours, and the limiting box."""

from __future__ import annotations

from ..editing.result import Result
from ..scene.draggable_points import DraggablePoints
from ..scene.logic import SegmentLogic
from ..scene.mrml import Node
from .tools.knots import Knots
from .tools.limit import LimitBox
from .tools.trace import Curves


class Markups:
    """Each follows the segment's history."""

    def __init__(self, logic: SegmentLogic) -> None:
        self.knots, self.curves, self.limit = Knots(logic), Curves(logic), LimitBox(logic)

    @property
    def are_intact(self) -> bool:
        """Whether nobody has deleted or moved their nodes."""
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
        """Show those of the chosen tool, on the result if there is one."""
        if tool == "knots":
            self.knots.refresh(result)
        else:
            self.knots.remove()
        self.curves.refresh(movable=tool == "trace")
        self.limit.refresh()

    def remove(self) -> None:
        """Take them all out of the scene."""
        for part in (self.knots, self.curves, self.limit):
            part.remove()

    def _hovered(self) -> list[Node]:
        """The displays with a handle under the mouse. A curve's line is none, so that it can be traced over."""
        displays = [part.node.GetDisplayNode() for part in self._parts() if part.node]
        return [d for d in displays if d and d.GetActiveComponentType() not in (d.ComponentNone, d.ComponentLine)]

    def _parts(self) -> list[DraggablePoints | LimitBox]:
        return [*self.knots.handles, *self.curves.handles, self.limit]
