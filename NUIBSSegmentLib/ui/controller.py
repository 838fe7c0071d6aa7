"""What a front runs: it passes on events and presses, calls `poll` on a timer, and shows `panel`."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vtkmodules.vtkCommonCore import vtkCommand

from ..contours.curves import control_points_of, through
from ..errors import UNEXPECTED, InputError
from ..scene.editor import Editor
from ..scene.logic import SegmentLogic
from ..scene.mrml import Node, nodes_of
from ..scene.training_set import add_case
from ..worker.process import Worker
from .background import Background
from .ink import View
from .mouse import PRESSES, WHEEL
from .panel import ADJUST_STEP, CONTROLS, KEYS, NETWORK_TOOLS, Panel, Settings
from .shown import Shown
from .slices import TurnedView, plane_of
from .tools.limit import first_box


class Controller:
    """Works on the scan and the segment that a Segment Editor's parameter node selects."""

    def __init__(self, editor_node: Node, editor: Editor, worker: Worker) -> None:
        self.editor_node, self._editor = editor_node, editor
        self.settings, self.background = Settings(), Background(worker)
        self.shown: Shown | None = None
        self._logics: dict[tuple, SegmentLogic] = {}
        self._obstacle = self._notice = ""
        self._refused: tuple[Path | None, str] = None, ""
        self._view_node: Node = None
        self._turned: TurnedView | None = None
        self._actions: dict[str, Callable[[SegmentLogic], object]] = {
            "smooth": SegmentLogic.smooth,
            "next_plane": self._next_plane,
            "restore_view": self._restore_view,
            "accept_outline": self._accept_outline,
            "mark_empty": self._mark_empty,
            "segment_automatically": SegmentLogic.segment_automatically,
            "add_case": self._add_case,
            "undo": SegmentLogic.undo,
            "redo": SegmentLogic.redo,
            "cancel": SegmentLogic.cancel,
            "apply": self._apply,
            "stop": self.background.stop,
            "resume": lambda logic: self.background.resume(),
        }
        self._scene = editor_node.GetScene()
        self._observer = self._scene.AddObserver(self._scene.StartCloseEvent, lambda *_: self._forget())

    def poll(self) -> None:
        """Follow the selection and the worker, and bring the views up to date."""
        if self._scene.IsBatchProcessing():
            return
        try:
            logic = self._selected()
        except InputError as error:
            self.hide()
            self._obstacle = str(error)
            return
        self._obstacle = ""
        if not self.shown or not self.shown.shows(logic):
            self.hide()
            self.shown = Shown(logic, self.settings)
            self.settings.follow_image = logic.segmenter.follow_image
        logic.drag_radius_mm, self.settings.limited = self.settings.drag_radius_mm, bool(logic.limit)
        self.settings.amount = logic.amount
        self._offer_model(logic)
        self.background.advance(logic)
        self.shown.refresh(self.settings)

    def hide(self) -> None:
        """Take the preview out of the views. The work stays."""
        if self.shown:
            self.shown.remove()
            self.shown, self._notice = None, ""

    def close(self) -> None:
        """End the worker, and let go of the scene."""
        self._forget()
        self._scene.RemoveObserver(self._observer)

    def panel(self) -> Panel:
        """What the front should show now."""
        shown, worker, tool = self.shown, self.background.worker, self.settings.tool
        modes = {tool, "site"} if self.settings.site else {tool}
        visible = {name for name, control in CONTROLS.items() if not control.tools or modes & set(control.tools)}
        if not shown:
            return Panel(
                dataclasses.asdict(self.settings), set(), visible - {"stop", "resume"}, self._obstacle, "", False
            )
        sync, result, halt = shown.logic.sync, shown.result, self.background.halt(shown.logic)
        busy, exists = not result and not halt, bool(result and not result.crop.box.is_empty)
        possible = {
            "apply": result and (sync.has_changes or exists),
            "cancel": sync.has_changes,
            "amount": sync.segmenter.history.can_adjust,
            "undo": sync.segmenter.can_undo,
            "redo": sync.segmenter.can_redo,
            "smooth": exists,
            "accept_outline": exists,
            "next_plane": result,
            "restore_view": self._turned,
            "follow_image": not worker.lacks_packages,
            "segment_automatically": sync.segmenter.model,
            "add_case": self.settings.training_set and exists,
        }
        lacking = worker.lacks_packages if tool in NETWORK_TOOLS else ""
        progress = f"{worker.stage or ('Computing' if worker.device else 'Starting')}…" if busy else ""
        hidden = {name for name, is_needed in (("stop", busy), ("resume", halt)) if not is_needed}
        return Panel(
            dataclasses.asdict(self.settings),
            {name for name in CONTROLS if possible.get(name, True)},
            visible - hidden,
            self._notice
            or halt
            or lacking
            or progress
            or self._refused[1]
            or sync.segmenter.warning
            or sync.notice
            or shown.remark,
            _summary(shown, worker.device),
            busy,
        )

    def handle(self, event: int, view: View, interactor: Any) -> bool:
        """Takes an event of a slice view. Returns whether it was used up."""
        if not (shown := self.shown):
            return False
        if event in PRESSES or event == vtkCommand.KeyPressEvent:
            self._view_node = view.node
        if event == vtkCommand.KeyPressEvent:
            return self._key(shown, interactor)
        if shown.leaves_to_markups(event, view.node):
            return False
        if event in WHEEL and interactor.GetAltKey() and "amount" in self.panel().enabled:
            self.set("amount", min(1, max(-1, round(self.settings.amount + WHEEL[event] * ADJUST_STEP, 2))))
            return True
        with self.reporting(afresh=event in PRESSES):
            if event in PRESSES and self.background.worker.lacks_packages and self.settings.tool in NETWORK_TOOLS:
                raise InputError(self.background.worker.lacks_packages)
            return shown.mouse.handle(event, view, interactor)
        return True

    def set(self, name: str, value: Any) -> None:
        """The user has changed the control of that name."""
        if value == vars(self.settings)[name]:
            return
        vars(self.settings)[name] = value
        with self.reporting():
            match self.shown, name:
                case Shown() as shown, "tool":
                    shown.mouse.finish()
                case Shown() as shown, "amount":
                    shown.logic.adjust(round(value, 2))
                case Shown() as shown, "limited":
                    shown.logic.limit_to(first_box(shown.logic) if value else None)
                case Shown() as shown, "follow_image":
                    shown.logic.follow_image(value)
        self.poll()

    def press(self, name: str) -> None:
        """The user has pressed the button of that name."""
        self.poll()
        if self.shown and name in self.panel().enabled:
            with self.reporting():
                self._actions[name](self.shown.logic)
            self.poll()

    def _apply(self, logic: SegmentLogic) -> None:
        mask = logic.update().crop
        logic.apply(self._editor)
        if not logic.update().crop.equals(mask):
            self._notice = "The editor's masking settings kept part of the preview out of the segment."

    def _add_case(self, logic: SegmentLogic) -> None:
        if folder := _path(self.settings.training_set):
            self._notice = f"Added. Cases in the training set: {add_case(logic, folder)}."

    def _offer_model(self, logic: SegmentLogic) -> None:
        """A file that is no model is named in the panel for as long as it is chosen. The bundled weights stand in."""
        chosen = _path(self.settings.model) if self.settings.site else None
        if chosen != self._refused[0]:
            self._refused = None, ""
        if (wanted := None if self._refused[0] else chosen) != logic.segmenter.model:
            try:
                logic.segmenter.model = wanted
            except InputError as error:
                self._refused = chosen, str(error)

    def _next_plane(self, logic: SegmentLogic) -> None:
        plane, box = logic.suggest_plane(), logic.update().crop.box
        centre = (
            plane.origin if box.is_empty else logic.source.to_world(logic.source.scan.to_ras(box.corners().mean(0)))
        )
        self._turned = self._turned or TurnedView(self._slice_node())
        self._turned.turn_to(plane, centre)
        self._view_node = self._turned.node

    def _restore_view(self, logic: SegmentLogic) -> None:
        if self._turned:
            self._turned.restore()
        self._turned = None

    def _accept_outline(self, logic: SegmentLogic) -> None:
        plane, source = plane_of(self._slice_node()), logic.source
        if not (curves := logic.update().surface.section(source.plane_to_local(plane))):
            raise InputError("This slice shows no outline. Trace one, or press 'Nothing here'.")
        smoothed = [through(control_points_of(curve, 0.25 * source.scan.spacing_mm.min())) for curve in curves]
        logic.add_contours(plane, [source.to_world(curve) for curve in smoothed])

    def _mark_empty(self, logic: SegmentLogic) -> None:
        logic.add_contours(plane_of(self._slice_node()), [])

    def _key(self, shown: Shown, interactor: Any) -> bool:
        key = interactor.GetKeySym() or ""
        if shown.mouse.is_drawing and (act := shown.mouse.keys.get(key)):
            with self.reporting():
                act()
            return True
        action = KEYS.get(key.upper() if interactor.GetShiftKey() else key.lower())
        if interactor.GetControlKey() or not action or action not in self.panel().visible:
            return False
        self.press(action)
        return True

    def _selected(self) -> SegmentLogic:
        node = self.editor_node
        key = node.GetSourceVolumeNode(), node.GetSegmentationNode(), node.GetSelectedSegmentID()
        self._logics = {
            held: logic for held, logic in self._logics.items() if held[0].GetScene() and held[1].GetScene()
        }
        if key not in self._logics:
            logic = self._logics[key] = SegmentLogic(*key)
            logic.on_input = lambda: self.background.submit(logic)
        self._logics[key].catch_up()
        return self._logics[key]

    def _slice_node(self) -> Node:
        """The view in which the user last clicked or typed, or else the first."""
        if not (nodes := nodes_of(self._scene, "vtkMRMLSliceNode")):
            raise InputError("There is no slice view. Choose a layout that has one.")
        return self._view_node if self._view_node in nodes else nodes[0]

    def _forget(self) -> None:
        self.hide()
        self._logics.clear()
        self.background.restart()
        self._view_node = self._turned = None

    @contextmanager
    def reporting(self, afresh: bool = True) -> Iterator[None]:
        """Put the cause of a refused input in the panel, where it stays until the user's next action."""
        if afresh:
            self._notice = ""
        try:
            yield
        except InputError as error:
            self._notice = str(error)
        except Exception:
            logging.getLogger(__name__).exception("An action failed.")
            self._notice = UNEXPECTED


def _summary(shown: Shown, device: str) -> str:
    parts = []
    if shown.result:
        parts.append(f"{shown.result.volume_ml:.2f} ml" + (", not applied" if shown.sync.has_changes else ""))
    if device:
        parts.append(f"computes on the {'CPU' if device == 'cpu' else 'GPU'}")
    return " · ".join(parts)


def _path(typed: str) -> Path | None:
    """Windows copies a path with quotes around it."""
    return Path(os.path.expanduser(text)) if (text := typed.strip().strip('"')) else None
