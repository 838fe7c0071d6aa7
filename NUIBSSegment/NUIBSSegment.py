"""The Slicer module: it registers the effect, serves scripts and holds the self-test."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

if TYPE_CHECKING:
    from NUIBSSegmentLib.scene.logic import SegmentLogic

HERE = Path(__file__).resolve().parent
ROOT = HERE if (HERE / "NUIBSSegmentLib").is_dir() else HERE.parent
"""The library and the resources lie beside this file once installed, and one folder up in a checkout."""
EFFECT = "NUIBS"

if str(ROOT) not in sys.path:
    sys.path.append(str(ROOT))


class NUIBSSegment(ScriptedLoadableModule):
    """The module's entry in Slicer's list."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "NUIBS Segment"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["Segmentations", "SegmentEditor", "Markups"]
        parent.contributors = ["The NUIBSSegment developers"]
        parent.icon = qt.QIcon(str(ROOT / "Resources/Icons/NUIBSSegment.png"))
        parent.helpText = (
            "Adds the NUIBS effect to the Segment Editor: a few strokes or traced planes become a smooth 3D segment, "
            "which you can pull by its knots. This is not a certified medical device."
        )
        parent.acknowledgementText = "The methods and the papers that they come from are named in the README."
        self._registered = False
        slicer.app.connect("startupCompleted()", self.start)

    def start(self) -> None:
        """Register the effect, once."""
        import qSlicerSegmentationsEditorEffectsPythonQt as effects

        if self._registered:
            return
        self._registered = True
        effect = effects.qSlicerSegmentEditorScriptedEffect(None)
        effect.setPythonSource((HERE / "NUIBSSegmentEffects/SegmentEditorNUIBSEffect.py").as_posix())
        effect.self().register()
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _restore_surfaces)
        _restore_surfaces(slicer.mrmlScene)


def _restore_surfaces(scene: Any, event: str = "") -> None:
    if scene.GetFirstNodeByClass("vtkMRMLSegmentationNode") and scene.GetFirstNodeByClass("vtkMRMLTextNode"):
        from NUIBSSegmentLib.scene.surfaces import restore_surfaces

        restore_surfaces(scene)


class NUIBSSegmentWidget(ScriptedLoadableModuleWidget):
    """The module's page, which only leads to the Segment Editor."""

    def setup(self) -> None:
        """Build the page, on first use."""
        super().setup()
        slicer.modules.NUIBSSegmentInstance.start()  # the module may have been added after start-up
        page = slicer.util.loadUI(str(ROOT / "Resources/UI/NUIBSSegment.ui"))
        self.layout.addWidget(page)
        self.ui = slicer.util.childWidgetVariables(page)
        self.ui.openEditorButton.connect("clicked()", self.openEditor)

    def openEditor(self) -> None:
        """Go to the Segment Editor, with a segment selected and the effect active."""
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        node = editor.segmentationNode()
        if node and not node.GetSegmentation().GetNumberOfSegments():
            editor.setCurrentSegmentID(node.GetSegmentation().AddEmptySegment())
        editor.setActiveEffectByName(EFFECT)


class NUIBSSegmentLogic(ScriptedLoadableModuleLogic):
    """What scripts call."""

    def segmentLogic(self, volumeNode: Any, segmentationNode: Any = None, segmentID: str | None = None) -> SegmentLogic:
        """Its `apply` returns the segmentation node and its `show_knots` the markups. What is not given is created."""
        from NUIBSSegmentLib.scene.logic import SegmentLogic

        if not segmentationNode:
            segmentationNode = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
            segmentationNode.CreateDefaultDisplayNodes()
        return SegmentLogic(
            volumeNode, segmentationNode, segmentID or segmentationNode.GetSegmentation().AddEmptySegment()
        )

    def segment(self, volumeNode: Any, insidePoints: Any, outsidePoints: Any = None) -> tuple[Any, Any]:
        """A new segmentation node, and its knot markups, from one or two polylines in world RAS."""
        self.logic = logic = self.segmentLogic(volumeNode)
        logic.add_stroke(insidePoints)
        if outsidePoints is not None:
            logic.add_stroke(outsidePoints, foreground=False)
        return logic.apply(), logic.show_knots()


class NUIBSSegmentTest(ScriptedLoadableModuleTest):
    """The self-test, for Reload and Test and for ctest."""

    def runTest(self) -> None:
        """Slicer's entry point."""
        self.test_scenario()

    def test_scenario(self) -> None:
        """Segment a phantom in the scene."""
        from NUIBSSegmentLib.scene.selftest import run_self_test

        run_self_test(slicer.mrmlScene, self.delayDisplay)
        self.delayDisplay("Test passed")
