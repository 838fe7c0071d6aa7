"""What the tests do inside desktop Slicer. Each function gets a case's folder, and a folder to write to."""

import os
import signal
import sys

import numpy as np
import qt
import SimpleITK
import slicer
from clinician import VIEWS, Clinician, button, dice
from hand import answer, click, drag, in_slice, screenshot, send, slice_widget, spin, wait_until
from play import main
from processes import child_of, has_ended
from scipy.spatial import KDTree


def start_up(case, folder):
    slicer.util.selectModule("SegmentEditor")
    assert "NUIBS" in slicer.util.getModuleWidget("SegmentEditor").editor.availableEffectNames()
    assert not {"torch", "threadpoolctl", "NUIBSSegmentLib.segmenter"} & sys.modules.keys()


def paint_and_pull(case, folder):
    user = Clinician(case)
    user.paint_opening()
    painted = user.preview()
    assert len(user.logic.inputs) == 6 and dice(painted, user.truth) > 0.8 and not user.segment().any()
    user.look_in_3d()
    screenshot(folder / "strokes.png")
    user.press("apply")
    assert np.array_equal(user.segment(), painted)
    click(button(user.editor, "UndoButton"))
    assert not user.segment().any() and np.array_equal(user.preview(), painted)
    click(button(user.editor, "RedoButton"))
    assert np.array_equal(user.segment(), painted) and np.array_equal(user.preview(), painted)

    click(button(user.editor, "Paint"))
    drag(in_slice("Red", user.outline("Red", 1.1)[:4]))
    assert (brushed := user.segment()).sum() > painted.sum()
    click(button(user.editor, "NUIBS"))
    assert np.array_equal(user.preview(), brushed)

    user.press("knots")
    assert user.pull_knot("Green") < 1.5
    assert user.pull_knot() < 1.5
    screenshot(folder / "knots.png")
    user.press("apply")
    assert user.segment().sum() > brushed.sum()
    user.press("outside")
    drag(in_slice("Yellow", user.outline("Yellow", 0.9)[:3]))
    np.savez(folder / "seen.npz", segment=user.segment(), preview=user.preview(), mesh=_mesh(user))
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    assert "torch" not in sys.modules


def reopen(case, folder):
    slicer.util.loadScene(str(folder / "scene.mrb"))
    user, seen = Clinician(case), np.load(folder / "seen.npz")
    assert np.array_equal(user.segment(), seen["segment"]) and np.array_equal(user.preview(), seen["preview"])
    assert np.array_equal(_mesh(user), seen["mesh"])
    screenshot(folder / "reopened.png")
    user.press("cancel")
    assert np.array_equal(user.preview(), seen["segment"])
    slicer.mrmlScene.Clear()
    spin(0.3)


def trace_and_pull(case, folder):
    user = Clinician(case)
    user.press("trace")
    user.trace("Red")
    user.preview()
    for ask in (lambda: user.press("next_plane"), lambda: send("key", "n")):
        before = _placement("Red")
        ask()
        assert not np.allclose(_placement("Red"), before, atol=0.1)
        user.trace("Red")
        traced = user.preview()
    assert len(user.logic.inputs) == 3 and dice(traced, user.truth) > 0.8
    user.look_in_3d()
    screenshot(folder / "planes.png")
    send("key", "u")
    assert len(user.logic.inputs) == 2
    send("key", "shift+u")
    assert np.array_equal(user.preview(), traced)
    user.press("restore_view")
    assert abs(_placement("Red")[2, 2]) > 0.99
    for pixel in in_slice("Green", user.outline("Green", count=9)):
        send("mousemove", *pixel, "click", 1)
    send("key", "BackSpace", "Return")
    assert len(user.logic.inputs) == 4
    user.press("knots")
    assert user.pull_knot("Red") < 1.5
    user.press("apply")
    assert dice(user.segment(), user.truth) > 0.8
    return user


def draw_while_slicer_is_busy(case, folder):
    user = Clinician(case)
    user.press("trace")
    drag(in_slice("Red", outline := user.outline("Red")), unheard=True)
    user.preview()
    (contours,) = user.logic.inputs.values()
    assert KDTree(contours.curves[0]).query(outline)[0].max() < 1.5
    user.trace("Green")
    user.press("knots")
    assert user.pull_knot("Red", unheard=True) < 1.5


def box_less_and_more(case, folder):
    user = Clinician(case)
    user.press("box")
    drag(in_slice("Red", np.percentile(user.outline("Red", 1.15), [0, 50, 100], axis=0)))
    first = user.preview()
    assert dice(first, user.truth) > 0.7
    offset = slice_widget("Red").mrmlSliceNode().GetSliceOffset()
    send("keydown", "alt", "click", "--repeat", 5, 5, "keyup", "alt")
    assert user.preview().sum() < first.sum() and user.widgets["amount"].value == -0.5
    assert slice_widget("Red").mrmlSliceNode().GetSliceOffset() == offset
    click(user.widgets["amount"].findChild(qt.QSlider))
    send("key", "End")
    assert user.preview().sum() > first.sum()
    send("key", "u")
    assert np.array_equal(user.preview(), first)
    user.press("measured")
    wait_until(lambda: "Longest diameter" in user.widgets["measurements"].text)
    screenshot(folder / "box.png")


def follow_the_brush(case, folder):
    user = Clinician(case)
    start, end = in_slice("Green", user.outline("Green", 0.6, count=2))
    send("mousemove", *start, "mousedown", 1, "mousemove", *end)
    wait_until(lambda: user.logic.sketched)
    screenshot(folder / "sketch.png")
    sketched = user.logic.sketched.voxel_count
    assert not user.logic.inputs
    send("mouseup", 1)
    assert 0.5 < sketched / user.preview().sum() < 2


def return_to_planes(case, folder):
    user = Clinician(case)
    rows = user.effect.form.planes.rows
    user.press("trace")
    send("mousemove", *in_slice("Red", [user.centre])[0], "click", 1)
    send("key", "Escape")
    assert user.editor.activeEffect() and not user.effect.controller.shown.mouse.is_drawing
    user.trace("Red")
    first, traced_on = user.preview(), _placement("Red")
    drag(in_slice("Red", user.outline("Red") + np.outer(np.sin(np.arange(24) / 4), [4, 0, 0])))
    assert not np.array_equal(user.preview(), first) and len(user.logic.inputs) == 2 and len(rows) == 1
    send("mousemove", *in_slice("Yellow", [user.centre])[0], "click", "--repeat", 50, "--delay", 1, 4)
    user.press("mark_empty")
    assert "Sagittal" in rows[1][0].text and "nothing here" in rows[1][0].text and user.preview().any()
    screenshot(folder / "framed.png")
    send("mousemove", *in_slice("Red", [user.centre])[0], "click", 4)
    click(rows[0][0])
    assert np.allclose(_placement("Red"), traced_on)
    assert "Axial" in answer(False, lambda: user.press("mark_empty")) and user.preview().any()
    answer(True, lambda: click(rows[0][1]))
    assert not user.preview().any()
    click(user.editor.findChild(qt.QTableView))
    send("key", "u")
    assert user.preview().any()


def several_structures(case, folder):
    """A painted structure, one that is traced across its edge, and a nested one within it."""
    user, previews = Clinician(case), {}

    def add_segment():
        previews[user.logic.segment_id] = user.preview()
        click(button(user.editor, "AddSegmentButton"))
        assert not user.preview().any()

    user.press("box")
    drag(in_slice("Red", np.percentile(user.outline("Red", 1.15), [0, 50, 100], axis=0)))
    add_segment()
    user.press("trace")
    user.press("follow_image")
    drag(in_slice("Red", user.outline("Red", 0.4) + user.outline("Red", 1.1)[6] - user.centre))
    add_segment()
    user.press("follow_image")
    user.press("nested")
    drag(in_slice("Red", user.outline("Red", 0.4)))
    previews[user.logic.segment_id] = user.preview()
    outer, touching, inner = previews.values()
    assert touching.any() and not (outer & touching).any() and (outer & inner).sum() > 0.9 * inner.sum() > 0
    assert user.ui.unapplied.text == "Not applied: Segment_1, Segment_2, Segment_3"
    user.look_in_3d()
    screenshot(folder / "several.png")
    user.press("apply_all")
    assert all(np.array_equal(user.segment(segment_id), mask) for segment_id, mask in previews.items())
    click(button(user.editor, "UndoButton"))
    assert not any(user.segment(segment_id).any() for segment_id in previews)
    wait_until(lambda: user.ui.unapplied.text.count("Segment") == 3)


def save_for_the_page(case, folder):
    """An applied segment, and a selected one with a preview."""
    user = Clinician(case)
    drag(in_slice("Green", user.outline("Green", 0.6, count=4)[1::2]))
    user.preview()
    user.press("apply")
    applied = user.segment()
    click(button(user.editor, "AddSegmentButton"))
    user.press("trace")
    drag(in_slice("Red", user.outline("Red", 0.4) + user.outline("Red", 1.5)[0] - user.centre))
    np.savez_compressed(folder / "scene-masks.npz", applied=applied, preview=user.preview())
    assert slicer.util.saveScene(str(folder / "scene.mrb"))


def open_from_the_page(case, folder):
    slicer.util.loadScene(str(folder / "from-the-page.mrb"))
    user, seen = Clinician(case), np.load(folder / "from-the-page.npz")
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 1
    assert [slice_widget(name).mrmlSliceNode().GetLayoutLabel() for name in VIEWS] == ["R", "G", "Y"]
    first, second = user.editor.segmentationNode().GetSegmentation().GetSegmentIDs()
    assert np.array_equal(user.segment(first), seen["applied"]) and not user.segment(second).any()
    user.editor.setCurrentSegmentID(second)
    assert np.array_equal(user.preview(), seen["preview"])
    screenshot(folder / "from-the-page.png")
    user.press("undo")
    assert not user.preview().any()

    # The page stores segments cropped. That must confine neither Slicer's own tools nor the files that it saves.
    click(button(user.editor, "Paint"))
    drag(in_slice("Red", user.centre + np.array([[-19, 19, 0], [-15, 19, 0]])))
    assert user.segment(second).any()
    assert slicer.util.saveNode(user.editor.segmentationNode(), path := str(folder / "saved.seg.nrrd"))
    assert SimpleITK.ReadImage(path).GetSize() == user.volume.GetImageData().GetDimensions()


def without_torch(case, folder):
    user = trace_and_pull(case, folder)
    user.press("inside")
    wait_until(lambda: "Strokes need the packages" in user.ui.message.text)
    screenshot(folder / "install.png")
    told = []
    qt.QTimer.singleShot(1500, lambda: (told.append((box := slicer.app.activeModalWidget()).text), box.reject()))
    click(user.ui.installButton)
    wait_until(lambda: told)
    assert "PyTorch" in told[0]
    slicer.app.errorLogModel().clear()  # Slicer logs what its dialogs say


def work_on_while_it_computes(case, folder):
    """The worker is frozen, so that the computation lasts."""
    user = Clinician(case)
    wait_until(lambda: "computes on" in user.ui.summary.text)
    worker = user.effect.controller.background.worker
    os.kill(interpreter := child_of(worker.process.pid), signal.SIGSTOP)
    drag(in_slice("Red", user.outline("Red", 0.6, count=2)))
    offset = slice_widget("Red").mrmlSliceNode().GetSliceOffset()
    send("click", 4)
    assert slice_widget("Red").mrmlSliceNode().GetSliceOffset() != offset and user.widgets["stop"].visible
    user.press("stop")
    wait_until(lambda: has_ended(interpreter), seconds=10)
    user.press("resume")
    first = user.preview()
    os.kill(child_of(worker.process.pid), signal.SIGKILL)
    drag(in_slice("Green", user.outline("Green", 1.3)[:3]))
    assert user.preview().sum() > first.sum() > 0
    slicer.app.errorLogModel().clear()  # the launcher has reported the crash


def use_the_other_controls(case, folder):
    user = Clinician(case)
    drag(in_slice("Red", user.outline("Red", 0.6, count=2)))
    whole = user.preview()
    user.press("probability")
    layers = slice_widget("Red").mrmlSliceCompositeNode()
    assert slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID()).GetName() == "NUIBS probability"
    user.press("limited")
    user.preview()
    box = user.effect.controller.shown.markups.limit.node
    face = np.array(box.GetCenter()) + [box.GetSize()[2] / 2, 0, 0]
    slice_widget("Red").mrmlSliceNode().JumpSliceByCentering(*face)
    drag(in_slice("Red", np.linspace(face, box.GetCenter(), 4)))
    assert 0.2 < user.preview().sum() / whole.sum() < 0.8
    user.press("apply")
    user.press("site")
    (folder / "cases").mkdir()
    click(user.widgets["training_set"])
    send("type", "--delay", 1, folder / "cases")
    send("key", "Return")
    user.press("add_case")
    assert len(list(folder.glob("cases/*/*.nrrd"))) == 2
    screenshot(folder / "controls.png")
    assert slicer.util.saveScene(str(folder / "overlaid.mrb"))

    slicer.util.selectModule("Data")
    assert not slicer.mrmlScene.GetFirstNodeByName("NUIBS preview")
    assert not layers.GetForegroundVolumeID(), layers.GetForegroundVolumeID()
    slicer.util.selectModule("SegmentEditor")
    click(button(user.editor, "NUIBS"))
    click(button(user.editor, "AddSegmentButton"))
    assert not user.preview().any()
    click(button(user.editor, "RemoveSegmentButton"))
    assert user.preview().any()
    slicer.mrmlScene.Clear()
    spin(0.3)
    slicer.util.loadScene(str(folder / "overlaid.mrb"))
    assert Clinician(case).preview().any()


def _placement(view):
    return slicer.util.arrayFromVTKMatrix(slice_widget(view).mrmlSliceNode().GetSliceToRAS())


def _mesh(user):
    mesh = user.editor.segmentationNode().GetClosedSurfaceInternalRepresentation(user.editor.currentSegmentID())
    return np.array(mesh.GetPoints().GetData())


main(globals())
