"""The slices in a DICOM file. pydicom reads the tags and the pixels, and highdicom places each frame."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from highdicom.spatial import create_affine_matrix_from_attributes
from pydicom import Dataset, dcmread, errors, uid

from ..errors import InputError
from .contents import LPS_TO_RAS
from .formats import damaged, open_unpacked
from .stacks import Slice

PLACE = "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"
TRAITS = (
    *("EchoNumbers", "EchoTime", "EffectiveEchoTime", "DiffusionBValue", "ComplexImageComponent", "ImageType"),
    *("FrameType", "TemporalPositionIdentifier", "TemporalPositionIndex", "AcquisitionNumber", "StackID"),
)
NOT_SLICES = {"LOCALIZER", "MOSAIC", "SEG", "RTDOSE", "RTIMAGE"}
DAMAGED = "damaged"
"""The kind of a file whose header cannot be read."""
PYDICOM_ERRORS = (
    *(ValueError, TypeError, AttributeError, LookupError, EOFError, OSError, RuntimeError, struct.error, zlib.error),
    *(errors.InvalidDicomError, errors.BytesLengthException),
)
"""What pydicom raises for a damaged file."""


class DicomFile(NamedTuple):
    """What a file's header says. `slices` is empty for all that is no part of a scan, such as a localizer."""

    path: Path
    kind: str = DAMAGED
    series_uid: str = ""
    description: str = ""
    instance: tuple[int, str] = (0, "")
    is_whole_image: bool = False
    slices: tuple[Slice, ...] = ()


def read_header(path: Path, frames_of: Callable[[Path], np.ndarray]) -> DicomFile:
    """The slices get their pixels from `frames_of`, which is `read_frames` behind a cache."""
    try:
        with open_unpacked(path) as file:
            data = dcmread(file, stop_before_pixels=True, force=True)
        kind = uid.UID(data.get("SOPClassUID") or data.file_meta.MediaStorageSOPClassUID).name
        instance = int(data.get("InstanceNumber") or 0), str(data.get("SOPInstanceUID"))
        slices = tuple(_slices(data, partial(frames_of, path)))
        series_uid = str(data.get("SeriesInstanceUID", ""))
        return DicomFile(path, kind, series_uid, _description(data), instance, "HighBit" in data, slices)
    except PYDICOM_ERRORS:
        return DicomFile(path)


def read_frames(path: Path) -> np.ndarray:
    """The stored values, as (frame, j, i)."""
    syntax = uid.ImplicitVRLittleEndian
    try:
        with open_unpacked(path) as file:
            data = dcmread(file, force=True)
        syntax = data.file_meta.TransferSyntaxUID = data.file_meta.get("TransferSyntaxUID", syntax)
        frame_count = max(1, len(data.get("PerFrameFunctionalGroupsSequence", [])))
        return data.pixel_array.reshape(frame_count, data.Rows, data.Columns)
    except PYDICOM_ERRORS as error:
        if isinstance(error, NotImplementedError) or re.search("does not support|missing dependencies", str(error)):
            raise InputError(f"{path} is packed as {syntax.name}, which is not read. Export it unpacked.") from error
        raise damaged(path) from error


def _description(data: Dataset) -> str:
    forms = {"Modality": "{}", "SeriesNumber": "series {}", "SeriesDescription": "'{}'", "StudyDate": "of {}"}
    text = " ".join(form.format(data.get(keyword)) for keyword, form in forms.items() if data.get(keyword))
    return " ".join(re.sub(r"of (\d{4})(\d\d)(\d\d)$", r"of \1-\2-\3", text).split()) or "Unnamed"


def _slices(data: Dataset, frames: Callable[[], np.ndarray]) -> Iterator[Slice]:
    """A frame's own tags come before those that it shares. A plain file is one frame, with none of its own."""
    shared = data.get("SharedFunctionalGroupsSequence", [])
    for number, own in enumerate(data.get("PerFrameFunctionalGroupsSequence") or [Dataset()]):
        groups = [group for part in (own, *shared) for group in part if group.VR == "SQ" and not group.is_private]
        tag = partial(_first, [*(item for group in groups for item in group.value[:1]), data])
        kinds = {tag("Modality"), *(tag("FrameType") or tag("ImageType") or ())}
        if all(map(tag, PLACE)) and tag("SamplesPerPixel") == 1 and not kinds & NOT_SLICES:
            ijk_to_lps = create_affine_matrix_from_attributes(*(list(map(float, tag(keyword))) for keyword in PLACE))
            rescale = float(tag("RescaleSlope") or 1), float(tag("RescaleIntercept") or 0)
            traits = {keyword: str(tag(keyword)) for keyword in TRAITS if tag(keyword) is not None}
            pixels = partial(_rescaled, frames, number, *rescale)
            ijk_to_ras = np.asarray_chkfinite(LPS_TO_RAS @ ijk_to_lps)
            yield Slice(ijk_to_ras, (int(data.Rows), int(data.Columns)), traits, pixels)


def _first(datasets: list[Dataset], keyword: str) -> Any:
    return next((dataset.get(keyword) for dataset in datasets if keyword in dataset), None)


def _rescaled(frames: Callable[[], np.ndarray], number: int, slope: float, intercept: float) -> np.ndarray:
    values = (frames()[number] * slope + intercept).astype(np.float32)
    whole = values.clip(-(2**15), 2**15 - 1).astype(np.int16)
    return whole if np.array_equal(whole, values) else values
