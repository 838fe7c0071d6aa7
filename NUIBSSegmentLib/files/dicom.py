"""The one 3D series in a DICOM folder."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from .limits import check_size

IMAGE_TYPE, SOP_CLASS, MODALITY, DESCRIPTION = "0008|0008", "0008|0016", "0008|0060", "0008|103e"
POSITION, ORIENTATION, INTERCEPT, SLOPE = "0020|0032", "0020|0037", "0028|1052", "0028|1053"
BITS, PIXEL_DATA = "0028|0100", rb"\xe0\x7f\x10\0(O[BW]\0\0)?"
NOT_SCANS = {"SEG", "RTDOSE", "RTIMAGE"}


class Series:
    def __init__(self, files: tuple[str, ...]) -> None:
        self.files, self._header = files, sitk.ImageFileReader()
        self._header.SetFileName(files[0])
        self._header.ReadImageInformation()
        self.sides = *self._header.GetSize(), len(files)

    def tag(self, key: str) -> str:
        text = self._header.GetMetaData(key) if self._header.HasMetaDataKey(key) else ""
        return "".join(filter(str.isprintable, text)).strip()

    def is_like(self, path: Path) -> bool:
        """Whether a file begins as an image of this kind does."""
        with path.open("rb") as file:
            start = file.read(256)
        return start[128:132] == b"DICM" and self.tag(SOP_CLASS).encode() in start

    def lacks_pixels(self, path: Path) -> bool:
        """Whether a file ends within its uncompressed pixels, which GDCM pads before SimpleITK 2.6."""
        length = math.prod(self.sides[:3]) * int(self.tag(BITS) or 0) // 8
        with path.open("rb") as file:
            start = re.search(PIXEL_DATA + re.escape(length.to_bytes(8, "little")[:4]), file.read(2**17))
        return bool(start and path.stat().st_size < start.end() + length)

    @property
    def is_scan(self) -> bool:
        """Scouts, screenshots, doses and segmentations are exported along with a scan."""
        is_grey_stack = self.sides[2] * self.sides[3] > 1 and self._header.GetNumberOfComponents() == 1
        return is_grey_stack and self.tag(MODALITY) not in NOT_SCANS and "LOCALIZER" not in self.tag(IMAGE_TYPE)


def read_dicom(folder: Path) -> sitk.Image:
    series, reader = _only_scan(folder), sitk.ImageSeriesReader()
    check_size(series.sides, folder)
    if len(series.files) == 1:
        return sitk.ReadImage(series.files[0])
    reader.SetFileNames(series.files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()

    def numbers(key: str) -> np.ndarray:
        texts = (reader.GetMetaData(n, key) if reader.HasMetaDataKey(n, key) else "" for n in range(len(series.files)))
        return np.array([text.split("\\") if text.strip() else [] for text in texts], float)

    if np.ptp(np.hstack([numbers(SLOPE), numbers(INTERCEPT)]), axis=0).any():  # the first slice's type may not do
        reader.SetOutputPixelType(sitk.sitkFloat32)
        image = reader.Execute()
    if (np.ptp(numbers(ORIENTATION), axis=0) > 1e-3).any():
        raise InputError(f"The slices in {folder} are not parallel. Give a folder with one stack of slices.")
    step_lps = _step(numbers(POSITION), folder)
    direction = np.reshape(image.GetDirection(), (3, 3))
    direction[:, 2] = step_lps / np.linalg.norm(step_lps)  # differs from the normal under gantry tilt
    image.SetDirection(direction.ravel().tolist())
    image.SetSpacing((*image.GetSpacing()[:2], float(np.linalg.norm(step_lps))))
    return image


def _only_scan(folder: Path) -> Series:
    finder = sitk.ImageSeriesReader
    found = [
        Series(finder.GetGDCMSeriesFileNames(name, uid))
        for name in sorted(name for name, _, files in os.walk(folder) if files)
        for uid in finder.GetGDCMSeriesIDs(name)
    ]
    scans = [series for series in found if series.is_scan] or found
    if not scans:
        raise InputError(f"{folder} holds no DICOM images. Give a folder with exactly one series.")
    if len(scans) > 1:
        names = "; ".join(
            f"'{series.tag(DESCRIPTION)}', {len(series.files)} files from {os.path.relpath(series.files[0], folder)}"
            for series in scans[:5]
        )
        raise InputError(f"{folder} holds {len(scans)} DICOM series ({names}). Give a folder with exactly one.")
    listed = {Path(name) for series in found for name in series.files}
    for path in sorted(filter(Path.is_file, Path(scans[0].files[0]).parent.iterdir())):
        skipped = path not in listed and scans[0].is_like(path)  # which would hide the loss of an outermost slice
        if skipped or scans[0].lacks_pixels(path):
            raise InputError(f"The slice {path} is damaged or cut short. Copy the series again.")
    return scans[0]


def _step(positions_lps: np.ndarray, folder: Path) -> np.ndarray:
    if positions_lps.shape[1] != 3:
        raise InputError(f"The slices in {folder} do not say where they lie. Export the original series.")
    if len(np.unique(positions_lps.round(2), axis=0)) < len(positions_lps):
        raise InputError(f"{folder} has several images of one slice: copies, phases or echoes. Keep one of each.")
    steps_lps = np.diff(positions_lps, axis=0)
    step_lps = steps_lps.mean(0)
    if np.linalg.norm(steps_lps - step_lps, axis=1).max() > 0.05 * np.linalg.norm(step_lps):
        raise InputError(f"The slices in {folder} are unevenly spaced. Add the missing ones, or resample it.")
    return step_lps
