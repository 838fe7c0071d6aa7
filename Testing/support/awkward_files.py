"""The awkward inputs that are kept with the public scans, and what each must give.

Their scan has 24 slices of 32×32 voxels of 1×1×2 mm, and shows a bright ball of 3.13 ml.
"""

import runpy
from types import SimpleNamespace

import numpy as np

from NUIBSSegmentLib import Volume

IJK_TO_RAS = np.array([[-1, 0, 0, 16], [0, -1, 0, 16], [0, 0, 2, 100], [0, 0, 0, 1]])
BALL_ML, BALL_RAS = 3.13, (3, -2, 118)
READ_AS_THE_SCAN = {
    "enhanced_frames_out_of_order": "",
    "nrrd_converted_from_nifti": "",
    "series_with_localizer": "",
    "one_slice_of_a_series": "",
    "plain_nifti_named_gz": "",
    "series_with_two_spacings": "2 to 4 mm apart",
    "sform_differs_from_qform": "11.7 mm apart. Its qform is used",
}
"""With what the user is told."""
CHOSEN_FROM = {"enhanced_two_echoes": "repeat 2, 24 slices", "series_with_two_acquisitions": "AcquisitionNumber 2, 24"}
REFUSED = {"tiff_stack": "TIFF format", "mgz_scan": "FreeSurfer", "dicom_seg_two_segments": "Segmentation Storage"}


def writers(shared_folder):
    """Its attributes write one input each into a folder, and return the path."""
    return SimpleNamespace(**runpy.run_path(str(shared_folder / "data/awkward.py")))


def write_strokes(path):
    strokes = np.zeros((24, 32, 32), np.uint8)
    strokes[9, 18, 9:18] = strokes[7:12, 18, 13] = 1
    strokes[9, 3, 3:29] = strokes[9, 3:30, 28] = 2
    Volume(strokes, IJK_TO_RAS).write(path)
    return path


def assert_is_the_ball(grid, mask, rel=0.01, centre_ras=BALL_RAS):
    assert abs(np.count_nonzero(mask) * grid.voxel_ml / BALL_ML - 1) < rel
    np.testing.assert_allclose(grid.to_ras(np.argwhere(mask).mean(0)), centre_ras, atol=0.6)
