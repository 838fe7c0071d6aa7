"""Volumes to files."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image.box import Box
from ..image.volume import Volume
from .itk import write_nrrd

ENDINGS = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd")


def write_volume(volume: Volume, path: str | os.PathLike[str]) -> None:
    """In the format that the name's ending says, whole or not at all."""
    name = Path(path).name.lower()
    if not name.endswith(ENDINGS):
        raise InputError(f"Cannot tell which format {path} should have. End its name with one of {', '.join(ENDINGS)}.")
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    voxel_type = np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("=")  # neither format has halves
    plain = volume.filled(array.astype(voxel_type, copy=False))
    if name.endswith(".nrrd"):
        write_nrrd(plain, Path(path), _segment_fields(array) if name.endswith(".seg.nrrd") else {})
    else:
        from .nifti import write_nifti  # desktop Slicer has no nibabel

        write_nifti(plain, Path(path))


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
