"""Label images and Slicer segmentations, as voxels of another grid."""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..image.crop import Crop
from ..image.volume import Grid
from .reading import read_contents

MOST_LABELS = 256
SCALING_ERROR = 0.05
"""How far from a whole number a label may be. Programs scale values to fill the type that they save them in."""


class Label(NamedTuple):
    """One label's voxels. Only a segment has a name."""

    name: str
    mask: Crop


def read_labels(path: str | os.PathLike[str]) -> tuple[Grid, dict[int, Label]]:
    """The file's grid, and its labels by value. The segments of a `.seg.nrrd` count from 1, in the file's order."""
    layers, grid, fields = read_contents(path)
    if "Segment0_ID" in fields:
        try:
            return grid, _segments(fields, layers)
        except (ValueError, IndexError, OverflowError) as error:
            raise InputError(f"The list of segments in {path} is damaged. Save it again from Slicer.") from error
    not_labels = InputError(
        f"{path} looks like a scan, not a label image. Give a file with a few whole-numbered labels."
    )
    if layers.shape[-1] > 1 or layers.dtype.kind == "c":
        raise not_labels
    whole = layers[..., 0]
    if whole.dtype.kind == "f":
        whole = np.rint(stored := np.nan_to_num(whole, copy=False))
        if np.abs(stored - whole).max() > SCALING_ERROR:
            raise not_labels
    painted = Crop.of_mask(whole != 0)
    array = whole[painted.box.slices]
    if len(values := np.unique(array[painted.array])) > MOST_LABELS:
        raise not_labels
    return grid, {int(value): Label("", Crop(painted.box, array == value).trimmed()) for value in values}


def placed_on(grid: Grid, scan: Grid) -> Grid:
    """The scan's grid for a label image that has its shape and either of its NIfTI forms, and otherwise its own."""
    shares_a_form = any(own.matches(other) for own in _places(grid) for other in _places(scan))
    return scan if shares_a_form else grid


def is_displaced(grid: Grid, scan: Grid) -> bool:
    """Whether a label image has the scan's shape, but covers another part of the patient."""
    corners = np.sort(scan.to_voxels(grid.to_ras(grid.box.corners())), axis=0)
    return grid.shape == scan.shape and not np.allclose(corners, np.sort(scan.box.corners(), axis=0), rtol=0, atol=0.4)


def _places(grid: Grid) -> list[Grid]:
    return [grid, *(Grid(grid.shape, form.ijk_to_ras) for form in grid.nifti_forms or () if form.code)]


def _segments(fields: dict[str, str], layers: np.ndarray) -> dict[int, Label]:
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


def only_label(labels: dict[int, Label], wanted: str | None, path: Path) -> Label:
    """The label that `--label` names, which it need not if there is just one."""
    if wanted is None and len(labels) > 1:
        raise InputError(f"{path} has {len(labels)} labels. Choose one with --label.")
    return labels[choose_label(labels, wanted or str(min(labels, default=1)), path, "--label")]


def covered_voxels(mask: Crop, source: Grid, target: Grid) -> np.ndarray:
    """The (n, 3) voxels of `target` under a mask of `source`. A thin stroke survives on a coarser grid."""
    centres = target.nearest_voxels(source.to_ras(mask.voxels()))
    return np.unique(np.vstack([centres[target.box.holds(centres)], mask.moved(source, target).voxels()]), axis=0)
