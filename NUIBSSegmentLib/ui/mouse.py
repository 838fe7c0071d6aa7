"""Mouse events in slice views become strokes and contours."""

from __future__ import annotations

from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkCommand

from ..contours.curves import control_points_of, through
from ..contours.trace import are_coplanar
from ..errors import InputError
from ..scene.logic import SegmentLogic
from .ink import Ink, Line, View
from .markups import CONTOUR_COLOUR
from .panel import Settings
from .preview import COLOURS
from .slices import plane_of

CLICK_PIXELS = 7
INKS = COLOURS | {"erase": (1.0, 1.0, 1.0), "trace": CONTOUR_COLOUR}
OPPOSITES = {"inside": "outside", "outside": "inside"}
PRESSES = vtkCommand.LeftButtonPressEvent, vtkCommand.LeftButtonDoubleClickEvent
WHEEL = vtkCommand.MouseWheelForwardEvent, vtkCommand.MouseWheelBackwardEvent


class Mouse:
    """Only the left button draws, and not with Shift, so panning and zooming stay Slicer's."""

    def __init__(self, logic: SegmentLogic, settings: Settings) -> None:
        self._logic, self._settings, self._ink = logic, settings, Ink()
        self._line: Line | None = None
        self._pressed_at: int | None = None
        """While the button is down, the index of the line's point where it went down."""

    def tool(self, interactor: Any) -> str:
        tool = self._settings.tool
        return OPPOSITES.get(tool, tool) if interactor.GetControlKey() else tool

    @property
    def is_drawing(self) -> bool:
        return self._line is not None

    def handle(self, event: int, view: View, interactor: Any) -> bool:
        """Whether the event was used up."""
        point, tool, line = view.to_ras(interactor.GetEventPosition()), self.tool(interactor), self._line
        if event == vtkCommand.LeftButtonDoubleClickEvent and line and line.tool == "trace":
            self.finish()
            return True
        if event in PRESSES:
            if tool == "knots" or interactor.GetShiftKey():
                return False
            self._press(view, tool, point)
            return True
        if event == vtkCommand.MouseMoveEvent:
            self._move(view, tool, point)
            return self._pressed_at is not None
        if event == vtkCommand.LeftButtonReleaseEvent and line and self._pressed_at is not None:
            self._move(view, tool, point)
            self._release(line, self._pressed_at)
            return True
        if event == vtkCommand.LeaveEvent and not line:
            self._ink.wipe()
        return event in WHEEL and self._pressed_at is not None

    def finish(self) -> None:
        """Turn what has been drawn into an input."""
        line, radius_mm = self._line, self._settings.brush_mm / 2
        self.drop()
        if not line:
            return
        points = line.plane.project(np.array(line.points))
        if line.tool == "trace":
            if len(points) < 3:
                raise InputError("A contour needs three points or more. Click them, or trace with the button down.")
            self._logic.add_contours(line.plane, [through(points)])
        elif line.tool == "erase":
            self._logic.erase(points, radius_mm, line.plane)
        else:
            self._logic.add_stroke(points, radius_mm, line.tool == "inside", line.plane)

    def take_back_point(self) -> None:
        if self._line and self._pressed_at is None:
            self._line.points.pop()
            if self._line.points:
                self._ink.draw(self._line.view, self._line.points, 0, INKS["trace"])
            else:
                self.drop()

    def drop(self) -> None:
        self._line = self._pressed_at = None
        self._ink.wipe()

    def _press(self, view: View, tool: str, point: np.ndarray) -> None:
        line = self._line
        if line and (line.tool != tool or not are_coplanar(line.plane, plane_of(view.node), self._logic.source.scan)):
            self.finish()
        line = self._line = self._line or Line(view, tool)
        self._pressed_at = len(line.points)
        line.points.append(point)
        self._draw(view, tool, line.points)

    def _move(self, view: View, tool: str, point: np.ndarray) -> None:
        line = self._line
        if not line:
            self._draw(view, tool, [point])
        elif view.node is line.view.node:
            if self._pressed_at is not None:
                line.points.append(point)
            self._draw(view, line.tool, [*line.points, point])

    def _release(self, line: Line, pressed_at: int) -> None:
        """A drag is a whole stroke or a whole contour. A click adds a point, or closes a contour at either end."""
        self._pressed_at, near_mm = None, CLICK_PIXELS * line.view.pixel_mm
        if line.tool == "trace" and not pressed_at and np.ptp(line.points, axis=0).max() > 2 * near_mm:
            tolerance_mm = max(1.5 * line.view.pixel_mm, 0.5 * self._logic.source.scan.spacing_mm.min())
            line.points = list(control_points_of(np.array(line.points), tolerance_mm))
        elif line.tool == "trace":
            *earlier, clicked = line.points = [*line.points[:pressed_at], line.points[-1]]
            if not any(np.linalg.norm(clicked - end) < near_mm for end in earlier[:1] + earlier[-1:]):
                return
            line.points = earlier
            if len(earlier) < 3:
                return
        self.finish()

    def _draw(self, view: View, tool: str, points: list[np.ndarray]) -> None:
        if tool == "knots" or tool == "trace" and not self._line:
            self._ink.wipe()
        else:
            self._ink.draw(view, points, 0 if tool == "trace" else self._settings.brush_mm / 2, INKS[tool])
