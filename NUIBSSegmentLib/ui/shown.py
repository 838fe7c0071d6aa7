"""The nodes and the mouse of the selected segment."""

from __future__ import annotations

from vtkmodules.vtkCommonCore import vtkCommand

from ..editing.result import Result
from ..scene.logic import SegmentLogic
from ..scene.mrml import Node
from .markups import Markups
from .mouse import PRESSES, Mouse
from .panel import Settings
from .preview import Preview

CUT_OFF = "The result is cut off where the segmentation's geometry ends. Enlarge that with 'Specify geometry'."
SETTLED = "Another plane would change little."


class Shown:
    """:ivar remark: what the user should know about the `result`, which is None while it is being computed."""

    def __init__(self, logic: SegmentLogic, settings: Settings) -> None:
        self.logic, self.sync = logic, logic.sync
        self.preview, self.markups, self.mouse = Preview(logic), Markups(logic), Mouse(logic, settings)
        self.result: Result | None = None
        self.remark, self._handle_is_held = "", False
        self._remarked: tuple[Result, bool] | None = None

    def leaves_to_markups(self, event: int, slice_node: Node) -> bool:
        """A press on a handle is the markups', and so is the rest of that drag."""
        if event in PRESSES:
            self._handle_is_held = self.markups.are_hovered_in(slice_node) and not self.mouse.is_drawing
        elif event == vtkCommand.LeftButtonReleaseEvent:
            self._handle_is_held = False
        elif event == vtkCommand.MouseMoveEvent and not self._handle_is_held:
            self.markups.unhover()
        return self._handle_is_held

    def shows(self, logic: SegmentLogic) -> bool:
        """Whether this is still what the views should have for a segment."""
        return self.sync is logic.sync and self.preview.temporaries.are_intact and self.markups.are_intact

    def refresh(self, settings: Settings) -> None:
        """Bring the views up to date. It is cheap when nothing has changed."""
        result = self.logic.update() if self.logic.segmenter.is_current else None
        self.preview.refresh(result, settings.overlay)
        self.markups.refresh(result, settings.tool)
        if result and (remarked := (result, self.sync.has_changes)) != self._remarked:
            self._remarked, self.remark = remarked, self._remark_on(result)
        self.result = result

    def remove(self) -> None:
        """Take everything out of the views."""
        self.mouse.drop()
        self.markups.remove()
        self.preview.remove()

    def _remark_on(self, result: Result) -> str:
        if warning := self.logic.warning:
            return warning
        if self.logic.source.cuts_off(result.crop):
            return CUT_OFF
        return SETTLED if result.settled else result.hint
