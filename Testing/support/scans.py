"""Small scans that tests make for themselves."""

import os
import shutil
import tempfile
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from NUIBSSegmentLib import Volume


class Case(NamedTuple):
    scan: Volume
    truth: np.ndarray


def ball(shape, centre_mm, radius_mm, spacing_mm=(1, 1, 1)):
    """All in array order."""
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing_mm - centre_mm, axis=-1) < radius_mm


def volume_of(array, spacing_mm=(1, 1, 1)):
    return Volume(array, np.diag([*spacing_mm[::-1], 1]))


def scan_of(mask, spacing_mm=(1, 1, 1), noise=8):
    image = ndimage.gaussian_filter(mask * np.float32(100), 0.6)
    return volume_of(image + noise * np.random.default_rng(0).standard_normal(mask.shape, np.float32), spacing_mm)


def site_case(seed):
    """A bright ball to segment, beside a dark one, at any gain."""
    rng, shape = np.random.default_rng(seed), (32, 40, 40)
    truth, other = (ball(shape, rng.uniform(-2, 2, 3) + (16, at, at), radius) for at, radius in ((15, 9), (30, 5)))
    image = scan_of(truth - 0.6 * other).array.astype(np.float32)
    return Case(volume_of(image * rng.uniform(0.5, 20) + rng.uniform(-100, 100)), truth)


def write_case(case, folder):
    folder.mkdir(parents=True)
    case.scan.write(folder / "image.nii.gz")
    Volume(case.truth, case.scan.ijk_to_ras).write(folder / "label.nii.gz")


def write_dicom(scan, folder, series="1.2.826.0.1.3680043.2.1125.1", slope=1, compressed=False, extra=None):
    """One CT series, under file names that are not in the slices' order. `slope` may differ from slice to slice."""
    folder.mkdir(parents=True, exist_ok=True)
    ijk_to_lps = np.diag([-1, -1, 1, 1]) @ scan.ijk_to_ras
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetUseCompression(compressed)
    for k, name in enumerate(np.random.default_rng(0).permutation(scan.shape[0])):
        own_slope = np.broadcast_to(slope, scan.shape[0])[k]
        image = sitk.GetImageFromArray(scan.array[k].astype(np.int16 if own_slope == 1 else float))
        image.SetSpacing(scan.spacing_mm[:0:-1].tolist())
        tags = {
            "0008|0060": "CT",
            "0020|000e": series,
            "0020|0032": "\\".join(f"{part:.5f}" for part in (ijk_to_lps @ [0, 0, k, 1])[:3]),
            "0020|0037": "\\".join(f"{part:.8f}" for part in (ijk_to_lps[:3, :2] / scan.spacing_mm[:0:-1]).T.ravel()),
        }
        if own_slope != 1:
            tags |= {"0028|1053": own_slope, "0028|1052": -1024, "0028|0100": 16, "0028|0101": 16, "0028|0102": 15}
            tags["0028|0103"] = 1
        for tag, value in (tags | (extra or {})).items():
            image.SetMetaData(tag, str(value))
        with tempfile.TemporaryDirectory() as plain:  # on Windows, ITK writes DICOM only under ASCII paths
            writer.SetFileName(os.path.join(plain, "slice.dcm"))
            writer.Execute(image)
            shutil.copy(writer.GetFileName(), folder / f"{series[-1]}-{name}.dcm")
