import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support.measures import dice
from support.real_scans import read_case
from support.scans import ball, scan_of

from NUIBSSegmentLib import Segmenter, Volume
from NUIBSSegmentLib.cascade import continuation
from NUIBSSegmentLib.cascade.mosaic import Mosaic
from NUIBSSegmentLib.cascade.search import MOST_TILES, solid_radius_mm
from NUIBSSegmentLib.cascade.window import Window
from NUIBSSegmentLib.image.box import Box
from NUIBSSegmentLib.image.morphology import radius_mm

SPACING_MM = np.ones(3)


def test_holes_do_not_make_an_organ_thin_and_a_tube_stays_so():
    organ = ball((90, 90, 90), 45, 40)
    spongy = organ & (ndimage.gaussian_filter(np.random.default_rng(0).normal(size=organ.shape), 1) < 0.15)
    assert radius_mm(spongy, SPACING_MM) < 0.4 * radius_mm(organ, SPACING_MM)
    assert solid_radius_mm(spongy, SPACING_MM) == pytest.approx(radius_mm(organ, SPACING_MM), rel=0.15)
    tube = np.broadcast_to(ball((1, 12, 12), (0, 6, 6), 4), (200, 12, 12))
    assert solid_radius_mm(tube, SPACING_MM) == radius_mm(tube, SPACING_MM)


@given(st.integers(0, 10_000))
def test_a_mosaic_keeps_each_field_in_its_place_whatever_the_steps(seed):
    rng, mosaic = np.random.default_rng(seed), Mosaic()
    lows = rng.integers(0, 12, (3, 3))
    *pieces, target = (Window(Box(low, low + rng.integers(9, 20, 3)), rng.integers(1, 4, 3)) for low in lows)

    def places(window):
        return np.stack(np.meshgrid(*window.axes(), indexing="ij"), -1)

    expected, slope = np.zeros(target.shape), rng.uniform(0.1, 1, 3)
    for height, window in enumerate(pieces, 1):
        mosaic.paste(window, np.float32(100 * height + places(window) @ slope))
        ramp = 100 * height + np.minimum(places(target), places(window)[-1, -1, -1]) @ slope
        expected = np.where(window.box.holds(places(target)), ramp, expected)
    assert np.allclose(mosaic.on(target), expected, atol=1e-3)
    assert np.allclose(mosaic.at(places(target).reshape(-1, 3)), expected.ravel(), atol=3)


@pytest.mark.parametrize(("structure", "click"), [("duodenum", [13, 158, 113]), ("inferior_vena_cava", [23, 154, 125])])
def test_a_slow_leak_is_not_followed_through_the_body(the_shared_folder, structure, click):
    segmenter = Segmenter(read_case(the_shared_folder, "abdomen_ct", structure).scan)
    segmenter.add_stroke(np.argwhere(ball((1, 3, 3), (0, 1, 1), 1.1)) + click - [0, 1, 1])
    stages = []
    segmenter.update(stages.append)
    assert 0 < stages.count("Classifying") < MOST_TILES / 2


def test_a_tube_is_followed_through_its_bulges(the_shared_folder):
    shape = Volume.read(the_shared_folder / "data/shapes/aorta.nii.gz")
    aorta = np.pad(shape.array > 0, 20)
    image = ndimage.gaussian_filter(100.0 * aorta, 1) + np.random.default_rng(0).normal(0, 20, aorta.shape)
    segmenter = Segmenter(Volume(image, shape.ijk_to_ras))
    segmenter.add_stroke([[40, 50, 40]])
    assert dice(segmenter.update().mask, aorta) > 0.9


def test_a_box_around_the_aortic_arch_is_carried_on_down_its_limbs(the_shared_folder, monkeypatch):
    scan, truth = read_case(the_shared_folder, "aorta_cta/chest")
    k = truth.sum((1, 2)).argmax()
    (j0, i0), (j1, i1) = np.argwhere(truth[k]).min(0) - 2, np.argwhere(truth[k]).max(0) + 2

    def found():
        segmenter = Segmenter(scan)
        segmenter.add_box(scan.to_ras([[k, j0, i0], [k, j0, i1], [k, j1, i1], [k, j1, i0]]))
        return segmenter.update().mask

    carried = found()
    monkeypatch.setattr(continuation, "MOST_ROUNDS", 0)
    assert dice(carried, truth) > dice(found(), truth) + 0.05 and truth[carried].mean() > 0.85


def test_a_structure_wider_than_a_windows_samples_keeps_a_fine_boundary():
    truth = ball((200, 200, 200), 100, 85)
    segmenter = Segmenter(scan_of(truth))
    segmenter.add_stroke([(100, 100, i) for i in range(30, 170)])
    assert dice(segmenter.update().mask, truth) > 0.99
