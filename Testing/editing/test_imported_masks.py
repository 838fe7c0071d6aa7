"""A mask from another tool is evidence as strong as a stroke, everywhere but near a new input."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from support.inputs import middle_stroke
from support.measures import dice
from support.real_scans import read_case
from support.scans import ball, scan_of, volume_of

from NUIBSSegmentLib import Segmenter

CASES = "sarcoma_ct/STS_002", "vertebra_ct", "glioma_flair/pat0001_1"


def started_from(scan, mask):
    segmenter = Segmenter(scan)
    segmenter.start_from(mask)
    assert np.array_equal(segmenter.update().mask, mask)
    return segmenter


def rim_voxels(mask, count):
    return np.random.default_rng(0).choice(np.argwhere(mask & ~ndimage.binary_erosion(mask)), count)


@pytest.mark.parametrize("name", CASES)
def test_a_dab_on_the_rim_of_a_right_mask_changes_little(the_shared_folder, name):
    scan, truth = read_case(the_shared_folder, name)
    segmenter = started_from(scan, truth)
    for foreground, region in ((False, truth), (True, ndimage.binary_dilation(truth))):
        for voxel in rim_voxels(region, 3):
            segmenter.add_stroke(voxel + [(0, j, i) for j in (-1, 0, 1) for i in (-1, 0, 1)], foreground)
            result = segmenter.update()
            assert dice(result.mask, truth) > 0.97 and not result.warning
            segmenter.undo()


def test_a_click_in_a_leak_takes_the_leak_and_leaves_the_liver(the_shared_folder):
    scan, liver = read_case(the_shared_folder, "abdomen_ct", "liver")
    leak = ball(liver.shape, rim_voxels(liver, 1)[0] * scan.spacing_mm, 30, scan.spacing_mm) & ~liver
    segmenter = started_from(scan, liver | leak)
    depth = ndimage.distance_transform_edt(leak, scan.spacing_mm)
    segmenter.add_stroke([np.unravel_index(depth.argmax(), depth.shape)], foreground=False)
    mask = segmenter.update().mask
    assert mask[liver].mean() > 0.98 and mask[leak].mean() < 0.5


def test_filling_a_deep_bite_leaves_the_rest_of_the_mask_alone(the_shared_folder):
    scan, truth = read_case(the_shared_folder, "sarcoma_mr/STS_005")
    centre_mm = rim_voxels(truth, 1)[0] * scan.spacing_mm
    bite = ball(truth.shape, centre_mm, 32, scan.spacing_mm) & truth
    segmenter = started_from(scan, truth & ~bite)
    segmenter.add_stroke(middle_stroke(ndimage.distance_transform_edt(bite, scan.spacing_mm) > 9))
    mask, far = segmenter.update().mask, ~ball(truth.shape, centre_mm, 50, scan.spacing_mm)
    assert mask[bite].mean() > 0.6 and np.array_equal(mask[far], truth[far])


def test_removing_over_a_quarter_of_an_imported_mask_is_said():
    mask = ball((40, 40, 40), (20, 20, 20), 14)
    segmenter = started_from(scan_of(mask), mask)
    segmenter.limit_to(np.indices(mask.shape)[0] < 27)
    assert not segmenter.update().warning
    segmenter.limit_to(np.indices(mask.shape)[0] < 20)
    lost = mask[20:].sum() / mask.sum()
    assert segmenter.update().warning.startswith(f"This removes {lost:.0%} of the imported mask")


def test_stray_voxels_in_far_corners_cost_no_more_than_their_box():
    mask = np.zeros((200, 300, 300), bool)
    mask[80:120, 130:170, 130:170] = ball((40, 40, 40), (20, 20, 20), 15)
    mask[0, 0, 0] = mask[-1, -1, -1] = True
    segmenter = Segmenter(volume_of(np.zeros(mask.shape, np.uint8)))
    tracemalloc.start()
    segmenter.start_from(mask)
    result = segmenter.update()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(result.mask, mask) and result.surface.evaluate([[150, 150, 100]]) > 0
    assert peak_bytes < 8 * mask.nbytes and result.surface.coefficients.size < 100**3


def test_the_far_parts_of_a_mask_are_all_in_its_surface():
    mask = ball((60, 60, 200), (30, 30, 30), 15) | ball((60, 60, 200), (20, 40, 180), 8)
    surface = started_from(scan_of(mask), mask).update().surface
    assert dice(surface.to_mask(volume_of(mask))[..., 100:], mask[..., 100:]) > 0.97
