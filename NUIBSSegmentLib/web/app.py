"""The browser front: a controller and a document, joined to trame's views and state."""

from __future__ import annotations

import asyncio
import logging
import os
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from trame.app import get_server
from trame_slicer import module as upload_script
from trame_slicer.core import LayoutManager, SlicerApp
from trame_slicer.rca_view import register_rca_factories
from trame_slicer.views import Layout, LayoutDirection, ViewLayoutDefinition
from vtkmodules.vtkCommonCore import vtkCommand, vtkObject

from ..errors import InputError, SeveralSeriesError
from ..files.itk import utf8_paths
from ..ui.controller import Controller
from ..ui.ink import View
from ..ui.panel import POLL_SECONDS
from ..worker.process import Worker
from .access import HOST, Gate
from .document import Document
from .opening import Opening
from .page import build_page
from .recovery import Recovery

EVENTS = (
    "LeftButtonPressEvent LeftButtonReleaseEvent LeftButtonDoubleClickEvent MouseMoveEvent LeaveEvent KeyPressEvent "
    "MouseWheelForwardEvent MouseWheelBackwardEvent"
)
BUG = "That failed through a fault in NUIBSSegment. The terminal that runs 'nuibs app' has the details."


class App:
    """The page of one trame server. It starts on `image`, on unsaved work, or on a phantom."""

    def __init__(self, server: Any, image: Path | None, series: str | None) -> None:
        self.server, self.slicer = server, SlicerApp()
        self.document = Document(self.slicer)
        self.controller = Controller(self.document.editor_node, self.document.editor, Worker())
        self._opening = Opening(self.open)
        self._framed = False
        server.enable_module(upload_script)
        server.state.update({"trame__title": "NUIBSSegment", "trame__favicon": "data:,"})
        layout_manager = self._add_views()
        actions: dict[str, Callable[..., Any]] = {
            "press": self.controller.press,
            "change": self.controller.set,
            "select": self.document.editor_node.SetSelectedSegmentID,
            "rename": self.document.rename_segment,
            "add_segment": self.document.add_segment,
            "remove_segment": self.document.remove_segment,
            "undo": self.document.undo,
            "redo": self.document.redo,
            "set_contrast": self._set_contrast,
            "receive": self._opening.receive,
            "choose_series": self._opening.choose,
            "cancel_opening": self._opening.cancel,
            "save": lambda kind: server.protocol.addAttachment(self.document.save(kind)),
        }
        for name, action in actions.items():
            server.controller[name] = partial(self._act, action)
        build_page(server, layout_manager)
        self._recovery = Recovery(self.document, image, series)
        self._recovered = self._recovery.recover()
        if not self._recovered:
            try:
                self.document.open(image, series)
            except SeveralSeriesError:
                self.document.open(None)
                self._opening.open(cast(Path, image))
        if self._recovery.others_wait:
            print("Unsaved work on another scan has been kept. Run 'nuibs app' without a scan to open it.")

    def open(self, path: Path, series: str | None = None) -> None:
        """Replace the present scan, unless the new one cannot be read."""
        self.document.open(path, series)
        self._recovery.forget_source()
        self._framed = self._recovered = False

    def close(self) -> None:
        """Keep unsaved work, and end the worker."""
        self._opening.cancel()
        self._recovery.close()
        self.controller.close()

    async def run(self) -> None:
        """Keep the page up to date, for ever."""
        while True:
            self.controller.poll()
            with self.controller.reporting(afresh=False):
                self._recovery.keep()
            self._frame_first_result()
            with self.server.state as state:
                state.update(self._state())
            await asyncio.sleep(POLL_SECONDS)

    def _add_views(self) -> LayoutManager:
        views = self.slicer.view_manager
        register_rca_factories(views, self.server, rca_encoder="jpeg", interactive_quality=70)
        red, green = ViewLayoutDefinition.axial_view(), ViewLayoutDefinition.coronal_view()
        yellow, three_d = ViewLayoutDefinition.sagittal_view(), ViewLayoutDefinition.threed_view()
        columns = [Layout(LayoutDirection.Vertical, pair) for pair in ([red, green], [three_d, yellow])]
        manager = LayoutManager(self.slicer.scene, views, self.server)
        manager.register_layout("Four up", Layout(LayoutDirection.Horizontal, columns))
        manager.set_layout("Four up")
        for view in views.get_views():
            view.render_window().SetMultiSamples(0)  # rendering may be in software
        for view in views.get_slice_views():
            view.renderer().AddObserver(vtkCommand.StartEvent, _draw_scan_first)
            for event in EVENTS.split():
                self._observe(view, event)
        return manager

    def _observe(self, view: Any, event: str) -> None:
        def handle(interactor: Any, _: str) -> None:
            target = View(view.get_view_node(), view.renderer(), view.schedule_render)
            used = self.controller.handle(vtkCommand.GetEventIdFromString(event), target, interactor)
            interactor.GetCommand(tag).SetAbortFlag(used)

        tag = view.interactor().AddObserver(event, handle, 1.0)

    def _act(self, action: Callable[..., Any], *arguments: Any) -> Any:
        with self.controller.reporting():
            try:
                return action(*arguments)
            except InputError:
                raise
            except Exception as error:
                logging.getLogger(__name__).exception("An action of the page failed.")
                raise InputError(BUG) from error

    def _set_contrast(self, part: str, value: float) -> None:
        display = self.document.volume_node.GetDisplayNode()
        display.SetAutoWindowLevel(False)
        (display.SetWindow if part == "Window" else display.SetLevel)(value)

    def _frame_first_result(self) -> None:
        if not self._framed and (shown := self.controller.shown) and shown.result and shown.result.volume_ml:
            self._framed = True
            for view in self.slicer.view_manager.get_threed_views():
                view.renderer().ResetCamera(shown.preview.model.GetPolyData().GetBounds())
                view.schedule_render()

    def _state(self) -> dict[str, Any]:
        document, panel = self.document, self.controller.panel()
        display = document.volume_node.GetDisplayNode()
        return panel._asdict() | {
            "enabled": sorted(panel.enabled),
            "visible": sorted(panel.visible),
            "segments": document.segments(),
            "selected": document.editor_node.GetSelectedSegmentID(),
            "can_undo": document.editor.logic.CanUndo(),
            "can_redo": document.editor.logic.CanRedo(),
            "unsaved": not document.is_saved,
            "recovered": self._recovered and not document.is_saved,
            "series_choices": self._opening.choices,
            "scan_warnings": [self._opening.in_users_words(warning) for warning in document.warnings],
            "intensities": document.volume_node.GetImageData().GetScalarRange(),
            "window_width": display.GetWindow(),
            "window_level": display.GetLevel(),
        }


def _draw_scan_first(renderer: Any, event: str) -> None:
    """The scan's actor can be added after a segment's, whose fill is then blended with black."""
    props = list(renderer.GetViewProps())
    behind = [
        n for n, prop in enumerate(props) if prop.IsA("vtkActor2D") and not prop.GetProperty().GetDisplayLocation()
    ]
    for prop in props[: behind[0]] if behind else []:
        renderer.GetViewProps().RemoveItem(prop)
        renderer.GetViewProps().AddItem(prop)


def serve(image: Path | None, series: str | None, port: int, open_browser: bool) -> None:
    """Print the page's address, and serve it until the process is ended. Port 0 is any free one."""
    os.environ["WSLINK_READY_MSG"] = ""
    vtkObject.GlobalWarningDisplayOff()  # failures reach the user as messages; the rest would bury the address
    with utf8_paths():  # Slicer's own reading and writing passes through the temporary folder
        asyncio.run(_serve(image, series, port, open_browser))


async def _serve(image: Path | None, series: str | None, port: int, open_browser: bool) -> None:
    server, gate = get_server(client_type="vue3"), Gate()
    app = App(server, image, series)

    def announce(**_: Any) -> None:
        address = f"http://{HOST}:{server.port}/?token="
        print(f"Open {address}{gate.token}\nPress Ctrl+C here to end.", flush=True)
        if open_browser:
            webbrowser.open(address + gate.ticket)

    server.controller.on_server_bind.add(lambda bound: bound.app.middlewares.append(gate.check))
    server.controller.on_server_ready.add(announce)
    polling = asyncio.create_task(app.run())
    try:
        serving = server.start(host=HOST, port=port, exec_mode="task", timeout=0, backend="aiohttp", ws_compress=False)
        for ended in (await asyncio.wait([polling, serving], return_when=asyncio.FIRST_COMPLETED))[0]:
            if ended is serving and isinstance(error := ended.exception(), OSError):
                raise InputError(f"Cannot listen on port {port}: {error.strerror}. Leave out --port.") from error
            ended.result()
    finally:
        app.close()
