"""The user's inputs live through what other effects, the editor's undo and Cancel do to a segment."""

import numpy as np
import pytest
from support.inputs import circle
from support.measures import dice
from support.scans import ball, scan_of
from support.stage import INSIDE, Stage

from NUIBSSegmentLib.editing.inputs import Stroke
from NUIBSSegmentLib.scene.mrml import nodes_of
from NUIBSSegmentLib.scene.surfaces import restore_surfaces

pytestmark = pytest.mark.quick
BUMP = [[-22, 0, 0], [-27, 0, 0]]


def strokes_of(logic):
    return [handle for handle, given in logic.inputs.items() if isinstance(given, Stroke)]


def stored_texts(stage):
    return nodes_of(stage.scene, "vtkMRMLTextNode")


@pytest.mark.parametrize("reopened", [False, True])
def test_strokes_outlive_a_dab_and_undoing_them_keeps_the_dab(a_stage, tmp_path, reopened):
    logic = a_stage.painted()
    first = logic.update().mask
    logic.add_stroke(BUMP)
    logic.apply()
    bumped, strokes = a_stage.voxels(), strokes_of(logic)
    a_stage.paint_with_another_effect(dab := ball(first.shape, (10, 20, 20), 3))
    assert np.array_equal(logic.update().mask, bumped | dab) and not logic.sync.has_changes
    if reopened:
        a_stage.save_and_reopen(tmp_path)
        logic = a_stage.logic()
    assert strokes_of(logic) == strokes
    logic.undo()
    logic.apply()
    assert np.array_equal(a_stage.voxels(), first | dab)
    logic.redo()
    assert np.array_equal(logic.update().mask, bumped | dab)


def test_a_dab_that_the_editor_undoes_leaves_no_trace(a_stage):
    logic = a_stage.painted()
    logic.apply()
    inputs = logic.inputs
    a_stage.paint_with_another_effect(ball(a_stage.scan.shape, (36, 64, 62), 6), add=False)
    logic.update()
    a_stage.editor.logic.Undo()
    assert np.array_equal(logic.update().mask, a_stage.voxels()) and logic.inputs == inputs


def test_undoing_an_apply_brings_its_preview_back_with_all_strokes(a_stage):
    logic = a_stage.painted()
    logic.apply(a_stage.editor)
    first = a_stage.voxels()
    logic.add_stroke(BUMP)
    logic.apply(a_stage.editor)
    second = a_stage.voxels()
    for step, voxels in ((a_stage.editor.logic.Undo, first), (a_stage.editor.logic.Redo, second)):
        step()
        assert np.array_equal(logic.update().mask, second) and np.array_equal(a_stage.voxels(), voxels)
        assert len(strokes_of(logic)) == 3 and logic.sync.has_changes == (voxels is first)
    a_stage.editor.logic.Undo()
    logic.cancel()
    assert np.array_equal(logic.update().mask, first) and len(strokes_of(logic)) == 2


def test_after_an_apply_a_stroke_that_agrees_changes_nothing(a_stage):
    logic = a_stage.logic()
    logic.add_stroke(INSIDE)
    logic.apply()
    for points, foreground in (([[-60, -60, -50]], False), ([[-32, -10, 0], [-20, 24, 0]], False), (INSIDE[1:2], True)):
        logic.add_stroke(points, foreground=foreground)
        assert np.array_equal(logic.update().mask, a_stage.voxels())


def test_cancel_brings_back_erased_strokes_and_the_box_as_it_was(a_stage):
    logic = a_stage.painted()
    logic.limit_to([[-50, -50, -50], [50, 50, 50]])
    logic.apply()
    inputs, extent = logic.inputs, logic.limit.extent
    for change in (lambda: logic.erase(INSIDE[:1]), lambda: logic.limit_to([[-50, -50, -50], [50, 50, 0]])):
        change()
        assert logic.update() and logic.sync.has_changes
        logic.cancel()
        assert logic.inputs == inputs and logic.limit.extent == extent and not logic.sync.has_changes
        assert np.array_equal(logic.update().mask, a_stage.voxels())


@pytest.mark.parametrize("made_by", ["another effect", "an applied stroke", "a stroke"])
def test_a_box_around_a_second_lesion_keeps_the_first(a_scene, made_by):
    first, second, third = (ball((40, 40, 160), (20, 20, x), 8) for x in (20, 80, 140))
    stage = Stage(a_scene, scan_of(first | second | third))
    logic = stage.logic()
    if made_by == "another effect":
        stage.paint_with_another_effect(first)
    else:
        logic.add_stroke([[20, 20, 20]])
    if made_by == "an applied stroke":
        logic.apply()
    held = logic.update().mask
    for x in (80, 140):
        logic.limit_to([[x - 15, 0, 0], [x + 15, 39, 22]])
        logic.add_stroke([[x, 20, 18]])
        logic.update()
    logic.limit_to(None)
    logic.apply()
    assert np.array_equal(stage.voxels()[..., :50], held[..., :50]) and not stage.voxels()[23:, :, 50:].any()
    assert dice(stage.voxels()[:23, :, 50:], (second | third)[:23, :, 50:]) > 0.9


def test_removing_over_a_quarter_of_the_segment_is_said(a_stage):
    logic = a_stage.painted()
    logic.apply()
    assert not logic.warning
    logic.erase(INSIDE[:1])
    assert logic.warning.startswith("This removes 100% of the segment")


def test_erasing_or_moving_a_retraced_contour_does_not_bring_back_the_one_it_replaced(a_stage):
    logic = a_stage.logic()
    logic.follow_image(False)
    for centre in ([-8, 0, 0], [0, 0, 0]):
        plane, curve = circle(centre, [0, 0, 1], 12)
        handle = logic.add_contours(plane, [curve])
        logic.update()
    assert logic.erase([[-20, 0, 0]], 1, plane) == 0 and logic.erase([[12, 0, 0]], 1, plane) == 1
    assert not logic.update().mask.any() and not logic.inputs
    logic.undo()
    logic.move_contour(handle, 0, curve[::6] + [35, 0, 0])
    assert logic.update().surface.evaluate([[-8, 0, 0], [35, 0, 0]]).round().clip(-1, 1).tolist() == [-1, 1]


def test_a_deleted_segment_takes_its_stored_work_along_and_the_editors_undo_brings_both_back(a_stage):
    a_stage.painted().apply()
    other = a_stage.logic(a_stage.add_segment("B"))
    other.add_stroke(BUMP)
    a_stage.editor.save_state()
    a_stage.segmentation.RemoveSegment("A")
    assert len(stored_texts(a_stage)) == 1
    a_stage.editor.logic.Undo()
    assert len(strokes_of(a_stage.logic())) == 2
    a_stage.scene.RemoveNode(a_stage.segmentation)
    assert not stored_texts(a_stage) and not nodes_of(a_stage.scene, "vtkMRMLTextStorageNode")


def test_work_of_a_segment_that_was_deleted_elsewhere_goes_when_the_scene_opens(a_stage, tmp_path):
    a_stage.painted().apply()
    for node in stored_texts(a_stage):
        node.SetAttribute("NUIBSSegment.SegmentID", "Gone")
    a_stage.save_and_reopen(tmp_path)
    restore_surfaces(a_stage.scene)
    assert not stored_texts(a_stage)
