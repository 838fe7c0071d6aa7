"""The Segment Editor effect, a shell over the library's controller.

Slicer runs this file under its folder's name, so nothing may import it, and it cannot import its neighbours.
"""

from __future__ import annotations

import importlib.util
import shutil
import sys
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ctk
import qt
import slicer
from packaging.version import Version
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect

import NUIBSSegmentLib
from NUIBSSegmentLib.ui.panel import POLL_SECONDS, ROWS, Button, Choice, Control, Panel, PathField, Slider, Toggle

if TYPE_CHECKING:
    from NUIBSSegmentLib.ui.controller import Controller

RESOURCES = Path(NUIBSSegmentLib.__file__).parents[1] / "Resources"
HELP = """<html>Make a smooth 3D segment from a few strokes or traced planes<br>.
<ul style="margin: 0">
<li><b>Inside, Outside:</b> paint a stroke in the structure, then one wherever the preview is wrong.</li>
<li><b>Trace:</b> outline the structure on a slice, then press Next plane.</li>
<li><b>Knots:</b> pull the surface of any segment by its handles.</li>
<li><b>Apply</b> writes the preview into the segment.</li>
</ul></html>"""
BROKEN_PACKAGES = (
    "PyTorch and scikit-learn are installed, but did not load. Uninstall PyTorch in the PyTorch extension's module,"
    " restart Slicer and press this button again."
)
RESTART = (
    "NumPy was replaced by a version that suits PyTorch, so Slicer must restart. Save your work first. Restart now?"
)


class SegmentEditorNUIBSEffect(AbstractScriptedSegmentEditorEffect):
    """Slicer calls the methods in camelCase, and `activate`, `deactivate` and `cleanup`."""

    def __init__(self, scriptedEffect: Any) -> None:
        scriptedEffect.name = scriptedEffect.title = "NUIBS"
        super().__init__(scriptedEffect)
        self.controller: Controller | None = None
        self.form: Form | None = None
        self._timer: Any = None

    def clone(self) -> Any:
        """A new effect, for another Segment Editor."""
        import qSlicerSegmentationsEditorEffectsPythonQt as effects

        clone = effects.qSlicerSegmentEditorScriptedEffect(None)
        clone.setPythonSource(Path(__file__).as_posix())
        return clone

    def icon(self) -> Any:
        """For the effect's button."""
        return qt.QIcon(str(RESOURCES / "Icons/NUIBSSegment.png"))

    def helpText(self) -> str:
        """Shown above the options."""
        return HELP

    def createCursor(self, viewWidget: Any) -> Any:
        """The mouse cursor over the views."""
        return qt.QCursor(qt.Qt.CrossCursor)

    def setupOptionsFrame(self) -> None:
        """Build the controls, once."""
        self.form = Form(self._press, self._change)
        self.form.ui.installButton.connect("clicked()", self._install)
        self.scriptedEffect.addOptionsWidget(self.form.widget)
        self._timer = qt.QTimer()
        self._timer.interval = round(1000 * POLL_SECONDS)
        self._timer.connect("timeout()", self._poll)

    def activate(self) -> None:
        """Start the controller and its worker, or go on with them."""
        from NUIBSSegmentLib.ui.controller import Controller
        from NUIBSSegmentLib.worker.process import Worker

        node = self.scriptedEffect.parameterSetNode()
        if self.controller and self.controller.editor_node is not node:
            self.controller.close()
            self.controller = None
        python = shutil.which("PythonSlicer") or sys.executable
        self.controller = self.controller or Controller(node, EffectEditor(self.scriptedEffect), Worker(python))
        self._timer.start()

    def deactivate(self) -> None:
        """Hide the preview. The inputs stay in the scene."""
        if self.controller:
            self._timer.stop()
            self.controller.hide()

    def cleanup(self) -> None:
        """End the worker."""
        self.deactivate()
        if self._timer:
            self._timer.disconnect("timeout()", self._poll)
        if self.controller:
            self.controller.close()
        self.controller = self.form = self._timer = None

    def processInteractionEvents(self, callerInteractor: Any, eventId: int, viewWidget: Any) -> bool:
        """Whether the event was used, so that the view must ignore it."""
        from NUIBSSegmentLib.ui.ink import View

        if not self.controller or viewWidget.className() != "qMRMLSliceWidget":
            return False
        effect = self.scriptedEffect
        view = View(viewWidget.mrmlSliceNode(), effect.renderer(viewWidget), partial(effect.scheduleRender, viewWidget))
        return bool(self.controller.handle(eventId, view, callerInteractor))

    def _press(self, name: str) -> None:
        if self.controller and (name != "apply" or self.scriptedEffect.confirmCurrentSegmentVisible()):
            self.controller.press(name)

    def _change(self, name: str, value: Any) -> None:
        if self.controller:
            self.controller.set(name, value)

    def _poll(self) -> None:
        if self.controller and self.form:
            self.controller.poll()
            self.form.show(self.controller.panel(), bool(self.controller.background.worker.lacks_packages))

    def _install(self) -> None:
        if install_packages() and self.controller:
            self.controller.background.restart()


def install_packages() -> bool:
    """Add torch and scikit-learn to Slicer, after asking. Returns whether they may be worth another try.

    The PyTorch extension picks the build, and leaves out the versions that cannot be installed on Windows.
    """
    lacks_torch, numpy_before = not importlib.util.find_spec("torch"), metadata.version("numpy")
    clashes = not lacks_torch and _needs_numpy_1() and Version(numpy_before).major > 1
    if not lacks_torch and not clashes and importlib.util.find_spec("sklearn"):
        slicer.util.errorDisplay(BROKEN_PACKAGES)
        return False
    if lacks_torch and "PyTorchUtils" not in sys.modules:
        slicer.util.errorDisplay("Install the PyTorch extension from the Extensions Manager, then try again.")
        return False
    packages = "PyTorch and scikit-learn" if lacks_torch else "NumPy 1 and scikit-learn" if clashes else "scikit-learn"
    if not slicer.util.confirmOkCancelDisplay(f"Download and install {packages}? This can take minutes."):
        return False
    with slicer.util.tryWithErrorDisplay("The installation failed.", waitCursor=True):
        if lacks_torch:
            sys.modules["PyTorchUtils"].PyTorchUtilsLogic().installTorch(torchVersionRequirement=">=2.2")
        slicer.util.pip_install("scikit-learn numpy<2" if _needs_numpy_1() else "scikit-learn")
    importlib.invalidate_caches()
    if metadata.version("numpy") != numpy_before and slicer.util.confirmOkCancelDisplay(RESTART):
        slicer.util.restart()
    return True


def _needs_numpy_1() -> bool:
    """torch for Intel Macs, and so for every Slicer on macOS, ends at a version that was built for NumPy 1."""
    return Version(metadata.version("torch")) < Version("2.3")


class EffectEditor:
    """Writes through the effect, so that the editor's masking, overwriting and undo all hold."""

    def __init__(self, scriptedEffect: Any) -> None:
        self._effect = scriptedEffect

    def save_state(self) -> None:
        """Begin a step of the editor's undo."""
        self._effect.saveStateForUndo()

    def modify(self, segmentation_node: Any, segment_id: str, labelmap: Any, add: bool) -> None:
        """Add the labelmap's voxels to the segment, or remove them from it."""
        modes = slicer.qSlicerSegmentEditorAbstractEffect
        mode = modes.ModificationModeAdd if add else modes.ModificationModeRemove
        self._effect.modifySegmentByLabelmap(segmentation_node, segment_id, labelmap, mode)


class Form:
    """The library's controls as Qt widgets, above the status lines of the .ui file.

    Nothing in it is animated: each repaint composes the views anew, which without a GPU halves the worker's speed.
    """

    def __init__(self, press: Callable[[str], None], change: Callable[[str, Any], None]) -> None:
        self._press, self._change = press, change
        self.widget = slicer.util.loadUI(str(RESOURCES / "UI/Effect.ui"))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.widgets: dict[str, Any] = {}
        self._setters: dict[str, Callable[[Any], None]] = {}
        self._rows: list[tuple[Any, list[Control]]] = []
        self._shown: tuple[Panel, bool] | None = None
        for controls in ROWS:
            row = qt.QWidget()
            layout = qt.QHBoxLayout(row)
            layout.setContentsMargins(0, 0, 0, 0)
            for control in controls:
                self._add(control, layout)
            self.ui.controls.layout().addWidget(row)
            self._rows.append((row, controls))

    def show(self, panel: Panel, offer_install: bool) -> None:
        """Bring the widgets up to date."""
        if (panel, offer_install) == self._shown:
            return
        self._shown = panel, offer_install
        for row, controls in self._rows:
            row.visible = any(control.name in panel.visible for control in controls)
            row.enabled = any(control.name in panel.enabled for control in controls)
            for name in (control.name for control in controls if isinstance(control, Button)):
                self.widgets[name].visible, self.widgets[name].enabled = name in panel.visible, name in panel.enabled
        for name, setter in self._setters.items():
            setter(panel.values[name])
        self.ui.summary.text, self.ui.message.text = panel.summary, panel.message
        self.ui.installButton.visible = offer_install

    def _add(self, control: Control, layout: Any) -> None:
        name = control.name
        if isinstance(control, Slider | Choice | PathField) and control.label:
            layout.addWidget(qt.QLabel(f"{control.label}:"))
        if isinstance(control, Choice):
            for option in control.options:
                button = self._place(qt.QPushButton(option.label), option, layout)
                button.checkable = button.autoExclusive = True
                button.minimumWidth = 56  # so that a row of them does not widen the panel
                button.connect("clicked()", lambda *_, value=option.name: self._change(name, value))
            self._setters[name] = lambda value: self.widgets[value].setChecked(True)
        elif isinstance(control, Slider):
            slider = self._place(ctk.ctkSliderWidget(), control, layout)
            slider.decimals, slider.singleStep, slider.suffix = 1, control.step, control.unit
            slider.maximum, slider.minimum = control.most, control.least
            slider.connect("valueChanged(double)", lambda value: self._change(name, value))
            self._setters[name] = slider.setValue
        elif isinstance(control, PathField):
            field = self._place(ctk.ctkPathLineEdit(), control, layout)
            field.filters = ctk.ctkPathLineEdit.Dirs if control.is_folder else ctk.ctkPathLineEdit.Files
            field.connect("currentPathChanged(QString)", lambda path: self._change(name, path))
        elif isinstance(control, Toggle):
            box = self._place(qt.QCheckBox(control.label), control, layout)
            box.connect("clicked(bool)", lambda checked: self._change(name, checked))
            self._setters[name] = box.setChecked
        else:
            self._place(qt.QPushButton(control.label), control, layout).connect("clicked()", lambda: self._press(name))

    def _place(self, widget: Any, control: Control, layout: Any) -> Any:
        widget.toolTip = control.tip
        layout.addWidget(widget)
        self.widgets[control.name] = widget
        return widget
