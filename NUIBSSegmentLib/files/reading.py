"""Scans and label images from files."""

from __future__ import annotations

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.volume import Volume
from . import nifti
from .dicom import read_dicom
from .limits import check_size

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
NIFTI_ENDINGS = ".nii", ".nii.gz"
META_ENDINGS = ".mha", ".mhd"


def read_scan(path: str | os.PathLike[str]) -> Volume:
    """A volume in which there is something to segment."""
    scan = read_volume(path)
    if min(scan.shape) == 1:
        raise InputError(f"{path} is a single slice. Give a 3D scan, or the whole folder of a DICOM series.")
    first = scan.array.flat[0]
    if all(np.array_equal(layer, np.full_like(layer, first), equal_nan=True) for layer in scan.array):
        raise InputError(f"Every voxel of {path} has the value {first}. Give a scan that shows the structure.")
    return scan


def read_volume(path: str | os.PathLike[str]) -> Volume:
    image = read_image(path)
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(f"{path} has colours, layers or frames. Save one of them as a scalar volume.")
    return Volume(sitk.GetArrayFromImage(image), ijk_to_ras(image))


def read_image(path: str | os.PathLike[str]) -> sitk.Image:
    """A whole 3D image, which may have several components."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        with _without_warnings():
            return read_dicom(path) if path.is_dir() else _read_file(path)
    except InputError:
        raise
    except (RuntimeError, OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, cut short or in an unknown format. Use a whole NIfTI, NRRD or MetaImage file, "
            "or a DICOM folder."
        ) from error


def ijk_to_ras(image: sitk.Image) -> np.ndarray:
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    ijk_to_lps[:3, 3] = image.GetOrigin()
    return LPS_TO_RAS @ ijk_to_lps


def _read_file(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    with _named_for_itk(path) as source, nifti.permitting_shear(), ThreadPoolExecutor(1) as beside:
        if source.name.endswith(NIFTI_ENDINGS):
            nifti.check_version(source, path)
        if source.suffix.lower() in META_ENDINGS:
            reader.SetImageIO("MetaImageIO")
        reader.SetFileName(str(source))
        reader.ReadImageInformation()
        sides = reader.GetSize()
        check_size([*sides, reader.GetNumberOfComponents()], path)
        if len(sides) < 3:
            raise InputError(f"{path} is a single slice. Give a 3D scan.")
        if max(sides[3:], default=1) > 1:
            raise InputError(f"{path} is a {len(sides)}D image ({'×'.join(map(str, sides))}). Give a single 3D volume.")
        whole = beside.submit(nifti.check_whole, source, reader) if reader.HasMetaDataKey("vox_offset") else None
        image = sitk.ReadImage(str(source), imageIO=reader.GetImageIO())
        if whole:
            whole.result()
    if len(sides) > 3:
        image = image[(slice(None),) * 3 + (0,) * (len(sides) - 3)]
    nifti.restore_shear(image, reader)
    return image


@contextmanager
def _named_for_itk(path: Path) -> Iterator[Path]:
    """ITK takes a NIfTI file's ending in upper or in lower case, but not in both, as in `.NII.gz`."""
    ending = next((ending for ending in NIFTI_ENDINGS if path.name.lower().endswith(ending)), "")
    if path.name.endswith(ending):
        yield path
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield shutil.copyfile(path, Path(folder, f"scan{ending}"))


@contextmanager
def _without_warnings() -> Iterator[None]:
    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)
