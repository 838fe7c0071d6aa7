"""Volumes to files."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.box import Box
from ..image.volume import Volume
from .atomic import replacing
from .nifti import is_sheared
from .reading import LPS_TO_RAS, read_image

ENDINGS = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd")


def write_volume(volume: Volume, path: str | os.PathLike[str]) -> None:
    name = Path(path).name
    if not name.lower().endswith(ENDINGS):
        raise InputError(f"Cannot tell which format {path} should have. End its name with one of {', '.join(ENDINGS)}.")
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    image = sitk.GetImageFromArray(array.astype(array.dtype.newbyteorder("="), copy=False))
    ijk_to_lps, spacing_mm = LPS_TO_RAS @ volume.ijk_to_ras, volume.spacing_mm[::-1]
    directions = ijk_to_lps[:3, :3] / spacing_mm
    if not name.lower().endswith(".nrrd") and is_sheared(directions):
        raise InputError(f"{path} would lose the shear of the scan's axes. Write a .nrrd file instead.")
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    image.SetSpacing(spacing_mm.tolist())
    image.SetDirection(directions.ravel().tolist())
    if name.lower().endswith(".seg.nrrd"):
        for key, value in _segment_fields(volume.array).items():
            image.SetMetaData(key, value)
    with replacing(path) as scratch:
        try:
            sitk.WriteImage(image, str(scratch), useCompression=True, compressionLevel=1)
            read_image(scratch)  # ITK does not report every failed write
        except (RuntimeError, InputError) as error:
            raise OSError("the disk is full or failing") from error


def _segment_fields(mask: np.ndarray) -> dict[str, str]:
    """The header fields that make Slicer open a mask as a segmentation."""
    box = Box.of_mask(mask)
    return {
        "Segment0_ID": "Segment_1",
        "Segment0_Name": "Structure",
        "Segment0_Color": "0.5 0.68 0.5",
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Extent": " ".join(map(str, box.extent)),
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
