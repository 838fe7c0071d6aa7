"""No network, no licence strings, no exact pins, and memory that follows the structure."""

import gc
import tracemalloc
import weakref
from importlib import metadata

import numpy as np
import slicer
from support.inputs import line
from support.measures import dice
from support.processes import run_python
from support.stage import INSIDE

from NUIBSSegmentLib import Segmenter, Volume
from NUIBSSegmentLib.scene.mrml import LABELMAP, voxels_of
from NUIBSSegmentLib.ui.controller import Controller
from NUIBSSegmentLib.worker.process import Worker


def test_no_dependency_is_pinned_and_the_licence_is_permissive():
    assert not any("==" in requirement.split(";")[0] for requirement in metadata.requires("nuibs-segment"))
    assert metadata.metadata("nuibs-segment")["License-Expression"] == "Apache-2.0"


def test_segmenting_opens_no_socket(tmp_path):
    code = """
import sys
events = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and events.append(event))
from NUIBSSegmentLib.cli.main import main
print(main(["demo", "-o", sys.argv[1]]), [event for event in events if event != "socket.gethostname"])
"""
    assert run_python(code, tmp_path).endswith("0 []")


def test_training_without_label_maps_learns_from_no_file():
    code = """
import sys, numpy
from NUIBSSegmentLib.training.general_episodes import general_episodes
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
episodes = general_episodes([], numpy.random.default_rng(0))
samples = [next(next(episodes)) for _ in range(20)]
code = "/proc/", "nuibs_segment.egg-info", sys.prefix, sys.base_prefix
print([name for name in opened if not name.startswith(code)], "SimpleITK" in sys.modules)
"""
    assert run_python(code) == "[] False"


def test_memory_follows_the_structure_not_the_scan(a_phantom, tmp_path):
    huge = np.zeros((1000, 1000, 1000), np.int16)  # the system commits only the pages that are written
    huge[a_phantom.scan.box.slices] = a_phantom.scan.array
    segmenter = Segmenter(Volume(huge, a_phantom.scan.ijk_to_ras))
    segmenter.warm_up()
    tracemalloc.start()
    for label in (1, 2):
        segmenter.add_stroke(np.argwhere(a_phantom.strokes == label), label == 1)
    first = segmenter.update()
    segmenter.add_stroke(line((52, 60, 65), (52, 60, 90)), foreground=False)
    segmenter.drag(start := first.surface.handles()[0], start + 3)
    segmenter.update().surface.to_mesh()
    segmenter.suggest_plane()
    segmenter.save(tmp_path / "work.nuibs")
    segmenter.undo()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dice(first.crop.over(a_phantom.scan.box), a_phantom.truth) > 0.96
    assert peak_bytes < huge.nbytes / 10


def test_closing_the_scene_frees_the_scan_and_the_worker(a_stage):
    controller = Controller(a_stage.editor_node, a_stage.editor, Worker())
    controller.poll()
    controller.shown.logic.add_stroke(INSIDE)
    scan, process = weakref.ref(controller.shown.logic.source.scan), controller.background.worker.process
    a_stage.scene.Clear(0)
    gc.collect()
    assert scan() is None and process.poll() is not None
    controller.close()


def test_the_result_is_an_ordinary_segment_that_keeps_its_reference_volume(a_stage):
    a_stage.volume.SetAttribute("DICOM.instanceUIDs", "1.2.3 1.2.4")
    node = a_stage.painted().apply()
    assert node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole()) is a_stage.volume
    assert node.GetSegmentation().GetSourceRepresentationName() == LABELMAP
    assert list(node.GetSegmentation().GetSegmentIDs()) == ["A"]
    exported = a_stage.scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    export = slicer.vtkSlicerSegmentationsModuleLogic.ExportVisibleSegmentsToLabelmapNode
    assert export(node, exported, a_stage.volume)
    assert np.array_equal(voxels_of(exported.GetImageData()).array, a_stage.voxels())
