"""Label images and Slicer segmentations, as voxels of another grid."""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.crop import Crop
from ..image.volume import Grid
from .reading import ijk_to_ras, read_image

MOST_LABELS = 256


class Label(NamedTuple):
    name: str
    mask: Crop


def read_labels(path: str | os.PathLike[str]) -> tuple[Grid, dict[int, Label]]:
    """The file's grid, and its labels by value. The segments of a `.seg.nrrd` count from 1, in the file's order."""
    image = read_image(path)
    grid = Grid(image.GetSize()[::-1], ijk_to_ras(image))
    layers = sitk.GetArrayViewFromImage(image).reshape(*grid.shape, -1)
    if image.HasMetaDataKey("Segment0_ID"):
        try:
            return grid, _segments(image, layers)
        except (ValueError, IndexError, OverflowError) as error:
            raise InputError(f"The list of segments in {path} is damaged. Save it again from Slicer.") from error
    painted = Crop.of_mask(layers[..., 0] != 0)
    array = layers[..., 0][painted.box.slices]
    values = np.unique(array[painted.array])
    if layers.shape[-1] > 1 or len(values) > MOST_LABELS or (values % 1 != 0).any():
        raise InputError(f"{path} looks like a scan, not a label image. Give a file with a few whole-numbered labels.")
    return grid, {int(value): Label("", Crop(painted.box, array == value).trimmed()) for value in values}


def _segments(image: sitk.Image, layers: np.ndarray) -> dict[int, Label]:
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    segments = {}
    for index in itertools.takewhile(lambda index: f"Segment{index}_ID" in fields, itertools.count()):
        layer = int(fields.get(f"Segment{index}_Layer", index))
        value = layers.dtype.type(int(fields.get(f"Segment{index}_LabelValue", 1)))
        if layer < 0 or not value:
            raise ValueError
        segments[index + 1] = Label(fields.get(f"Segment{index}_Name", ""), Crop.of_mask(layers[..., layer] == value))
    return segments


def choose_label(labels: dict[int, Label], wanted: str, path: Path, option: str) -> int:
    """The value of the painted label with that value or name."""
    painted = {value: label.name for value, label in labels.items() if not label.mask.box.is_empty}
    matches = [value for value, name in painted.items() if name == wanted] or [
        value for value in painted if str(value) == wanted
    ]
    if len(matches) == 1:
        return matches[0]
    if not painted:
        raise InputError(f"Nothing is painted in {path}. Mark the structure with label 1.")
    listed = ", ".join(f"{value} ({name})" if name else str(value) for value, name in list(painted.items())[:12])
    raise InputError(f"{path} has no single label {wanted}, but has {listed}. Paint it, or choose one with {option}.")


def covered_voxels(mask: Crop, source: Grid, target: Grid) -> np.ndarray:
    """The (n, 3) voxels of `target` under a mask of `source`. A thin stroke survives on a coarser grid."""
    centres = target.nearest_voxels(source.to_ras(mask.voxels()))
    return np.unique(np.vstack([centres[target.box.holds(centres)], mask.moved(source, target).voxels()]), axis=0)
