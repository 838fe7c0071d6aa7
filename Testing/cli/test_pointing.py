"""`nuibs segment` from a click, a box or a mask."""

import numpy as np
import pytest
from support.measures import dice
from support.scans import ball, scan_of, volume_of

from NUIBSSegmentLib import Volume
from NUIBSSegmentLib.cli.main import main

pytestmark = pytest.mark.quick
LESIONS = [ball((40, 50, 120), (20, 25, x), 9) for x in (20, 95)]
BOTH = LESIONS[0] | LESIONS[1]


@pytest.fixture
def segment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan_of(BOTH).write("scan.nii.gz")

    def run(options):
        status = main(["segment", "scan.nii.gz", "-o", "out.nii.gz", *options.split()])
        return None if status else Volume.read("out.nii.gz").array > 0

    return run


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ("--click 20 25 20", LESIONS[0]),
        ("--click 20 25 20 --click 95 25 20", BOTH),
        ("--box 10 15 20 30 35 20.4", LESIONS[0]),
        ("--box 95 15 10 95 35 10 95 35 30 95 15 30 --click 20 25 20", BOTH),
    ],
)
def test_clicks_and_boxes_find_what_they_point_at(segment, options, truth):
    assert dice(segment(options), truth) > 0.93


@pytest.mark.parametrize(
    ("options", "message"),
    [("--click -20 25 20", "outside the scan"), ("--box 1 2 3", "not 3 numbers"), ("--box 1 1 1 9 9 9", "one slice")],
)
def test_unusable_points_are_named(segment, capsys, options, message):
    assert segment(options) is None and message in capsys.readouterr().err


def test_a_mask_is_mended_by_outside_strokes_alone_and_a_large_loss_is_said(segment, capsys):
    volume_of(BOTH * np.uint8(7)).write("mask.nii.gz")
    assert np.array_equal(segment("--from mask.nii.gz"), BOTH) and not capsys.readouterr().err
    volume_of(ball(BOTH.shape, (20, 25, 95), 8) * np.uint8(2)).write("strokes.nii.gz")
    mended = segment("--from mask.nii.gz --strokes strokes.nii.gz")
    assert mended[LESIONS[0]].all() and mended[LESIONS[1]].mean() < 0.3
    assert "% of the imported mask" in capsys.readouterr().err
