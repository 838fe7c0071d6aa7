"""Scans and label images from files."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from .volume import Volume

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
MOST_VOXELS = 2**31


def read_volume(path: str | os.PathLike[str]) -> Volume:
    image = read_image(path)
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(f"{path} has colours or layers. Save one channel of it as a scalar volume.")
    return Volume(sitk.GetArrayFromImage(image), ijk_to_ras(image))


def read_image(path: str | os.PathLike[str]) -> sitk.Image:
    """A whole 3D image, which may have several components."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        image = _read_dicom(path) if path.is_dir() else _read_file(path)
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, cut short or in an unknown format. Use a whole NIfTI, NRRD or MetaImage file, "
            "or a DICOM folder."
        ) from error
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    if image.GetDimension() != 3:
        size = "×".join(map(str, image.GetSize()))
        raise InputError(f"{path} is a {image.GetDimension()}D image ({size}). Give a single 3D volume.")
    return image


def ijk_to_ras(image: sitk.Image) -> np.ndarray:
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    ijk_to_lps[:3, 3] = image.GetOrigin()
    return LPS_TO_RAS @ ijk_to_lps


def _read_file(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    voxels = math.prod(reader.GetSize())
    if voxels * reader.GetNumberOfComponents() > MOST_VOXELS:
        raise InputError(f"{path} claims {voxels:,} voxels, and the limit is {MOST_VOXELS:,}. Crop it first.")
    if path.name.lower().endswith((".nii", ".nii.gz")):  # ITK pads a truncated NIfTI file without a word
        expected = float(reader.GetMetaData("vox_offset")) + voxels * int(reader.GetMetaData("bitpix")) // 8
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            if file.seek(0, os.SEEK_END) < expected:
                raise EOFError
    return reader.Execute()


def _read_dicom(folder: Path) -> sitk.Image:
    reader = sitk.ImageSeriesReader()
    folders = [str(folder), *(str(path) for path in sorted(folder.rglob("*")) if path.is_dir())]
    series = [reader.GetGDCMSeriesFileNames(name, uid) for name in folders for uid in reader.GetGDCMSeriesIDs(name)]
    if len(series) != 1:
        starts = ", ".join(os.path.relpath(files[0], folder) for files in series[:5])
        found = f"{len(series)} DICOM series, which start at {starts}" if series else "no DICOM images"
        raise InputError(f"{folder} holds {found}. Give a folder with exactly one series.")
    reader.SetFileNames(series[0])
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    if len(series[0]) > 1:
        positions = [reader.GetMetaData(index, "0020|0032").split("\\") for index in range(len(series[0]))]
        steps_lps = np.diff(np.array(positions, float), axis=0)
        step_lps = steps_lps.mean(0)
        if not np.linalg.norm(steps_lps - step_lps, axis=1).max() < 0.05 * np.linalg.norm(step_lps):
            raise InputError(f"The slices in {folder} are unevenly spaced. Add the missing ones, or resample it.")
        direction = np.reshape(image.GetDirection(), (3, 3))
        direction[:, 2] = step_lps / np.linalg.norm(step_lps)  # differs from the normal under gantry tilt
        image.SetDirection(direction.ravel().tolist())
        image.SetSpacing((*image.GetSpacing()[:2], float(np.linalg.norm(step_lps))))
    return image
