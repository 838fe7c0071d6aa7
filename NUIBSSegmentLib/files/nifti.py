"""What ITK's NIfTI reader leaves to its caller: it pads a truncated file without a word, and drops a shear."""

from __future__ import annotations

import gzip
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError

PERMIT_SHEAR = "ITK_NIFTI_SFORM_PERMISSIVE"
NIFTI_2 = b"n+2\0"


@contextmanager
def permitting_shear() -> Iterator[None]:
    """ITK has no other switch for this than the environment."""
    was_set = PERMIT_SHEAR in os.environ
    os.environ.setdefault(PERMIT_SHEAR, "1")
    try:
        yield
    finally:
        if not was_set:
            del os.environ[PERMIT_SHEAR]


def check_version(path: Path, name: Path) -> None:
    with _open(path) as file:
        if file.read(8)[4:] == NIFTI_2:
            raise InputError(f"{name} is a NIfTI-2 file, which cannot be read. Save it as NIfTI-1 or NRRD.")


def check_whole(path: Path, header: sitk.ImageFileReader) -> None:
    """Raises `EOFError`, or the errors of a damaged gzip stream."""
    data = Path(re.sub(r"(?i)\.hdr(\.gz)?$", lambda ending: ".IMG" if ending[0].isupper() else ".img", str(path)))
    voxels = math.prod(header.GetSize())
    expected = float(header.GetMetaData("vox_offset")) + voxels * int(header.GetMetaData("bitpix")) // 8
    with _open(data if data.exists() else data.with_name(f"{data.name}.gz")) as file:
        if file.seek(0, os.SEEK_END) < expected:
            raise EOFError


def restore_shear(image: sitk.Image, header: sitk.ImageFileReader) -> None:
    if not header.HasMetaDataKey("srow_x") or header.GetMetaData("sform_code") == "0":
        return
    ijk_to_lps = np.array([header.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float) * [[-1], [-1], [1]]
    ijk_to_lps *= image.GetSpacing()[0] / abs(float(header.GetMetaData("pixdim[1]")) or 1)  # to millimetres
    spacing_mm = np.linalg.norm(ijk_to_lps[:, :3], axis=0)
    if spacing_mm.all() and is_sheared(directions := ijk_to_lps[:, :3] / spacing_mm):
        image.SetOrigin(ijk_to_lps[:, 3].tolist())
        image.SetSpacing(spacing_mm.tolist())
        image.SetDirection(directions.ravel().tolist())


def is_sheared(directions: np.ndarray) -> bool:
    return not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
