"""Passes the mouse events of slice views to the chosen tool."""

from __future__ import annotations

from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkCommand

from ..contours.trace import are_coplanar
from ..scene.logic import SegmentLogic
from .ink import Ink, View
from .panel import BRUSHES, Settings
from .slices import plane_of
from .tools.box import BoxDrag
from .tools.brush import OPPOSITES, Brush
from .tools.gesture import Gesture
from .tools.trace import Tracing

PRESSES = vtkCommand.LeftButtonPressEvent, vtkCommand.LeftButtonDoubleClickEvent
WHEEL = {vtkCommand.MouseWheelForwardEvent: 1, vtkCommand.MouseWheelBackwardEvent: -1}


class Mouse:
    """Only the left button draws, and not with Shift, so panning and zooming stay Slicer's.

    :ivar keys: what keys do while the user is drawing.
    """

    def __init__(self, logic: SegmentLogic, settings: Settings) -> None:
        self._logic, self._settings, self._ink = logic, settings, Ink()
        self._gesture: Gesture | None = None
        self._is_down = False
        self.keys = {"Return": self.finish, "Enter": self.finish, "Escape": self.drop}
        self.keys |= {"BackSpace": self.take_back_point, "Backspace": self.take_back_point}

    @property
    def is_drawing(self) -> bool:
        """Whether an input has been begun and not finished."""
        return self._gesture is not None

    def handle(self, event: int, view: View, interactor: Any) -> bool:
        """Whether the event was used up."""
        point = view.to_ras(interactor.GetEventPosition())
        if event == vtkCommand.LeftButtonDoubleClickEvent and isinstance(self._gesture, Tracing):
            self.finish()
            return True
        if event in PRESSES:
            return not interactor.GetShiftKey() and self._press(view, interactor, point)
        if event == vtkCommand.MouseMoveEvent:
            self._move(view, interactor, point)
            return self._is_down
        if event == vtkCommand.LeftButtonReleaseEvent and self._gesture and self._is_down:
            self._move(view, interactor, point)
            self._is_down = False
            if self._gesture.release():
                self.finish()
            return True
        if event == vtkCommand.LeaveEvent and not self._gesture:
            self._ink.wipe()
        return event in WHEEL and self._is_down

    def finish(self) -> None:
        """Turn what has been drawn into an input."""
        gesture = self._gesture
        self.drop()
        if gesture:
            gesture.give_to(self._logic)

    def take_back_point(self) -> None:
        """Of a contour that is being clicked."""
        if self._gesture and not self._is_down:
            self._gesture.points.pop()
            if self._gesture.points:
                self._gesture.draw(self._ink, self._gesture.points[-1])
            else:
                self.drop()

    def drop(self) -> None:
        """Forget what has been drawn."""
        self._gesture, self._is_down = None, False
        self._ink.wipe()

    def _press(self, view: View, interactor: Any, point: np.ndarray) -> bool:
        if self._gesture and not are_coplanar(self._gesture.plane, plane_of(view.node), self._logic.source.scan):
            self.finish()
        self._gesture = self._gesture or self._new_gesture(view, interactor)
        if self._gesture:
            self._is_down = True
            self._gesture.press(point)
            self._gesture.draw(self._ink, point)
        return self._is_down

    def _move(self, view: View, interactor: Any, point: np.ndarray) -> None:
        gesture = self._gesture or self._new_gesture(view, interactor)
        if not gesture:
            self._ink.wipe()
        elif view.node is gesture.view.node:
            if self._is_down:
                gesture.drag(point)
            gesture.draw(self._ink, point)

    def _new_gesture(self, view: View, interactor: Any) -> Gesture | None:
        """Knots have none, since Slicer's markups take their events."""
        tool = self._settings.tool
        if tool in BRUSHES:
            tool = OPPOSITES.get(tool, tool) if interactor.GetControlKey() else tool
            return Brush(view, tool, self._settings.brush_mm / 2)
        if tool == "trace":
            return Tracing(view, self._logic.source.scan.spacing_mm.min())
        return BoxDrag(view) if tool == "box" else None
