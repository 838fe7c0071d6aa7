"""Real anatomy to train on: label maps with many structures, some with their scans."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ...errors import InputError
from ...image.box import Box
from ...image.intensities import cleaned
from ...image.volume import Volume

SIDE_WORDS = {"left", "right", "lt", "rt"}
BROAD_CONTACT = 0.14
"""Structures of one family that share more of the smaller one's surface are one, as the lobes of a lung are."""
HELD_BACK_ONE_IN = 6
MOST_LABEL_VALUE = 65_535


class LabelMap(NamedTuple):
    """Upright. Its structures are numbered from 1, and the arrays that follow `image` are indexed by that number."""

    labels: np.ndarray
    spacing_mm: np.ndarray
    image: np.ndarray | None
    families: np.ndarray
    """Structures of one kind, such as all ribs, share a number."""
    volumes_ml: np.ndarray
    weight: float
    """How often to train on it, relative to the others."""


def read_label_maps(folder: Path, held_back: bool = False) -> list[LabelMap]:
    """Each SET/CASE/labels.nii.gz under the folder, with image.nii.gz if that is beside it.

    SET/labels.json may name the values. One case in six of each set is `held_back` for validation.
    """
    sets: dict[Path, list[Path]] = {}
    for path in sorted(folder.glob("**/labels.nii.gz")):
        sets.setdefault(path.parents[1], []).append(path)
    if not sets:
        raise InputError(f"{folder} holds no label map. It needs SET/CASE/labels.nii.gz.")
    return [
        _read(path, len(paths))
        for paths in sets.values()
        for number, path in enumerate(paths, 1)
        if (number % HELD_BACK_ONE_IN == 0) == held_back
    ]


def _read(path: Path, cases_in_set: int) -> LabelMap:
    volume, image = Volume.read(path).upright(), None
    box = Box.of_mask(volume.array > 0).grown(12) & volume.box
    if (image_path := path.with_name("image.nii.gz")).exists():
        if not (scan := Volume.read(image_path).upright()).matches(volume):
            raise InputError(f"{path} does not lie on {image_path}. Resample it onto the image.")
        box, image = volume.box, np.ascontiguousarray(cleaned(scan.array))
    if not 0 < volume.array.max() <= MOST_LABEL_VALUE or volume.array.min() < 0:
        raise InputError(f"{path} is no label map. It needs structures with values from 1 to {MOST_LABEL_VALUE}.")
    raw = np.ascontiguousarray(volume.array[box.slices], np.uint16)
    values = np.union1d(0, np.flatnonzero(np.bincount(raw.ravel())))
    labels = np.searchsorted(values, np.arange(values[-1] + 1)).astype(np.uint16)[raw]
    names = json.loads(named.read_bytes()) if (named := path.parents[1] / "labels.json").exists() else {}
    families = np.unique([_family(names.get(str(value), "")) or str(value) for value in values], return_inverse=True)[1]
    joined = _joined(labels, families)
    labels, families = joined.astype(np.uint16)[labels], ndimage.maximum(families, joined, np.unique(joined))
    volumes_ml = np.bincount(labels.ravel()) * volume.voxel_ml
    weight = np.sqrt(volumes_ml[1:].sum() * min(len(volumes_ml), 60) / cases_in_set)
    return LabelMap(labels, volume.spacing_mm, image, np.asarray(families), volumes_ml, float(weight))


def _family(name: str) -> str:
    """The first word that names no side, so that "rib_left_4" gives "rib"."""
    return next((word for word in re.findall(r"[a-z]+", name.lower()) if word not in SIDE_WORDS), "")


def _joined(labels: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each label, its number after joining those of a family that are in broad contact. 0 stays 0."""
    contacts = np.zeros((len(families),) * 2)
    for axis in range(3):
        planes = np.moveaxis(labels[::2, ::2, ::2], axis, 0)
        differ = planes[1:] != planes[:-1]
        np.add.at(contacts, (planes[1:][differ], planes[:-1][differ]), 1)
    contacts += contacts.T
    surfaces = contacts.sum(1)
    are_one = (contacts > BROAD_CONTACT * np.minimum.outer(surfaces, surfaces)) & np.equal.outer(families, families)
    return connected_components(are_one)[1]
