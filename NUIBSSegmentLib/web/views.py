"""The four views. They are rendered here, shown in the page as pictures, and sent the pointer's events but no key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from trame_rca.rca import VtkRemoteControlledArea
from trame_rca.schedulers import RcaImageRenderScheduler
from trame_rca.utils import RcaViewAdapter
from trame_slicer.core import SlicerApp
from trame_slicer.rca_view.rca_view_factory import RcaRenderStrategy, RcaWindow
from trame_slicer.views import DirectViewFactory, ViewLayoutDefinition
from vtkmodules.vtkCommonCore import vtkCommand

from ..scene.mrml import Node
from ..ui.ink import View
from . import captions

THREE_D = "ThreeD"
LAYOUT = {
    "Red": ViewLayoutDefinition.axial_view(),
    THREE_D: ViewLayoutDefinition.threed_view(background_color="#202124"),
    "Green": ViewLayoutDefinition.coronal_view(),
    "Yellow": ViewLayoutDefinition.sagittal_view(),
}
EVENTS = "LeftButtonPress LeftButtonRelease MouseMove Leave MouseWheelForward MouseWheelBackward"


class Views:
    """:ivar pointed: the name of the view under the pointer, if any, and the pointer's place in it.
    :ivar is_bare: whether the slice views show the scan and nothing else.
    """

    def __init__(self, server: Any, slicer_app: SlicerApp) -> None:
        self._server, manager = server, slicer_app.view_manager
        manager.register_factory(DirectViewFactory(do_render_offscreen=True))
        self.all = {name: manager.create_view(definition) for name, definition in LAYOUT.items()}
        self.slices = {name: view for name, view in self.all.items() if name != THREE_D}
        self.pointed: tuple[str, float, float] | None = None
        self.is_bare, self._maximised = False, ""
        self._described: tuple[object, dict[str, Any]] = None, {}
        self._windows: dict[str, VtkRemoteControlledArea] = {}
        self._adapters: dict[str, RcaViewAdapter] = {}
        for name, view in self.all.items():
            self._stream(name, view)
        for name, view in self.slices.items():
            view.get_view_node().SetLayoutLabel(name[0])  # desktop Slicer shows it when it opens the scene
            view.render_window().AddObserver(vtkCommand.StartEvent, partial(self._before_drawing, view))
        manager.set_current_view_ids(list(LAYOUT))

    def for_tools(self) -> list[View]:
        """The slice views, as the controller knows them."""
        return [View(view.get_view_node(), view.renderer(), view.schedule_render) for view in self.slices.values()]

    def observe(self, handle: Callable[[int, View, Any], bool]) -> None:
        """Offer the slice views' events to `handle`, before Slicer has them."""

        def offer(target: View, tags: dict[str, int], interactor: Any, event: str) -> None:
            used = handle(vtkCommand.GetEventIdFromString(event), target, interactor)
            interactor.GetCommand(tags[event]).SetAbortFlag(used)

        for view, target in zip(self.slices.values(), self.for_tools(), strict=True):
            tags: dict[str, int] = {}
            for event in (f"{name}Event" for name in EVENTS.split()):
                tags[event] = view.interactor().AddObserver(event, partial(offer, target, tags), 1.0)

    def send(self, name: str, event: dict[str, Any]) -> None:
        """An event as `vtkRemoteInteractionAdapter` takes it, with its place in shares of the view."""
        self.pointed = None if event["type"] == "MouseLeave" else (name, event["x"], event["y"])
        self._windows[name].process_interaction_event(event | {"w": 1, "h": 1})

    def resize(self, name: str, width: float, height: float, pixel_ratio: float) -> None:
        """A view that is hidden has no size, and keeps its last."""
        if width and height:
            self._adapters[name].update_size("page", {"w": width, "h": height, "p": pixel_ratio})

    def go_to_slice(self, name: str, number: float) -> None:
        """They are numbered from 1. A number beyond either end stands for that end."""
        offsets = captions.slice_offsets_mm(self.slices[name])
        self.slices[name].set_slice_value(offsets[np.clip(int(number) - 1, 0, len(offsets) - 1)])

    def step(self, name: str, count: int) -> None:
        """Move a view on by some slices."""
        offsets = captions.slice_offsets_mm(self.slices[name])
        self.go_to_slice(name, np.abs(offsets - self.slices[name].get_slice_value()).argmin() + 1 + count)

    def centre_on(self, point: np.ndarray) -> None:
        """Bring each slice view to the slice through a world point."""
        for name, view in self.slices.items():
            view.get_view_node().JumpSliceByOffsetting(*point)
            self.step(name, 0)

    def maximise(self, name: str) -> None:
        """Or show all four again, if one is maximised."""
        self._maximised = "" if self._maximised else name

    def toggle_in_3d(self, name: str) -> None:
        """Show a slice in the 3D view, or take it out."""
        self.slices[name].toggle_visible_in_3d()

    def show_bare(self, is_bare: bool) -> None:
        """Nothing in the scene changes, so nothing can be saved as hidden."""
        if is_bare != self.is_bare:
            self.is_bare = is_bare
            for view in self.slices.values():
                view.schedule_render()

    def reset(self, name: str) -> None:
        """Fit what it shows into a view. A slice view stays on its slice."""
        view = self.all[name]
        if name == THREE_D:
            view.reset_view()
        else:
            offset_mm = view.get_slice_value()
            view.fit_view_to_content()
            view.set_slice_value(offset_mm)

    def reset_all(self) -> None:
        """For a scan that has just been opened."""
        for view in self.all.values():
            view.reset_view()
        self.all[THREE_D].set_orientation_marker(self.all[THREE_D].get_view_node().OrientationMarkerTypeAxes)

    def state(self, volume_node: Node) -> dict[str, Any]:
        """For the page."""
        stamp = volume_node, [view.get_view_node().GetMTime() for view in self.slices.values()]
        if stamp != self._described[0]:
            views = self.slices.values()
            described = [captions.describe(v, [o for o in views if o is not v], volume_node) for v in views]
            self._described = stamp, dict(zip(self.slices, described, strict=True))
        probe = None
        if self.pointed and (view := self.slices.get(self.pointed[0])):
            text = captions.probe(view.get_view_node(), *self.pointed[1:], volume_node)
            probe = {"view": self.pointed[0], "text": text}
        return {"views": self._described[1], "probe": probe, "maximised": self._maximised, "bare": self.is_bare}

    def _stream(self, name: str, view: Any) -> None:
        view.render_window().SetMultiSamples(0)  # rendering may be in software
        self._server.state[f"{name}_cursor"] = "default"
        self._windows[name] = window = RcaWindow(view.render_window(), self._server.state, f"{name}_cursor")
        scheduler = RcaImageRenderScheduler(window, interactive_quality=70)
        self._adapters[name] = adapter = RcaViewAdapter(window, name, scheduler=scheduler)
        view.set_scheduled_render(RcaRenderStrategy(scheduler))
        controller = self._server.controller
        controller.on_server_ready.add(lambda **_: controller.rc_area_register(adapter))

    def _before_drawing(self, view: Any, window: Any, event: str) -> None:
        """The scan's actor can be added after a segment's, whose fill is then blended with black. So it goes first.

        For the bare scan, all else is hidden for the length of this one picture.
        """
        renderer = view.renderer()
        props = list(renderer.GetViewProps())
        scans = [prop for prop in props if prop.IsA("vtkActor2D") and not prop.GetProperty().GetDisplayLocation()]
        for prop in props[: props.index(scans[0])] if scans else []:
            renderer.GetViewProps().RemoveItem(prop)
            renderer.GetViewProps().AddItem(prop)
        if self.is_bare:
            hidden = [p for r in view.renderers() for p in r.GetViewProps() if p.GetVisibility() and p not in scans]

            def show_again(*_: Any) -> None:
                window.RemoveObserver(tag)
                for prop in hidden:
                    prop.SetVisibility(True)

            for prop in hidden:
                prop.SetVisibility(False)
            tag = window.AddObserver(vtkCommand.EndEvent, show_again)
