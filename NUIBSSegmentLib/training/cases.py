"""A site's labelled scans, in our own layout or in that of nnU-Net and the Decathlon."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..errors import InputError
from ..files.labels import choose_label, read_labels
from ..files.reading import read_scan
from ..image.crop import Crop
from ..image.volume import Volume

ENDING = re.compile(r"(\.seg)?\.(nii|nii\.gz|nrrd|nhdr|mha|mhd)$", re.IGNORECASE)
FIRST_CHANNEL = "_0000"


class Case(NamedTuple):
    name: str
    scan: Volume
    """Upright, and mapped from a temporary file, so that a cohort need not fit in memory."""
    truth: Crop


@contextmanager
def read_cases(folder: Path, labels: Sequence[str], quiet: bool = False) -> Iterator[tuple[list[Case], list[str]]]:
    """The usable cases, and for each other one its name and the reason.

    :param labels: the values or names that together make the structure. With none, a case must have a single label.
    """
    if not (found := _listed(folder)):
        raise InputError(
            f"{folder} holds no cases. It needs CASE/image.nii.gz with label.nii.gz, or imagesTr and labelsTr."
        )
    values = _values_by_name(folder / "dataset.json")
    wanted, cases, problems = [values.get(label, label) for label in labels], list[Case](), []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name, (images, label_files) in tqdm(found.items(), "Reading", leave=False, disable=quiet or None):
            try:
                scan, truth = _read(images, label_files, wanted)
            except InputError as error:
                problems.append(f"{name}: {error}")
            else:
                np.save(mapped := Path(scratch, f"{len(cases)}.npy"), np.ascontiguousarray(scan.array))
                cases.append(Case(name, Volume(np.load(mapped, mmap_mode="r"), scan.ijk_to_ras), truth))
        yield cases, problems


def _listed(folder: Path) -> dict[str, tuple[list[Path], list[Path]]]:
    """For each case, the files that could be its image and its label."""
    if (folder / "labelsTr").is_dir():
        images, labels = _by_stem(folder / "imagesTr"), _by_stem(folder / "labelsTr")
        names = labels.keys() | {stem if stem in labels else re.sub(r"_\d{4}$", "", stem) for stem in images}
        return {n: (images.get(n, []) + images.get(n + FIRST_CHANNEL, []), labels.get(n, [])) for n in sorted(names)}
    folders = {case.name: _by_stem(case) for case in sorted(folder.glob("[!.]*")) if case.is_dir()}
    return {name: (files.get("image", []), files.get("label", [])) for name, files in folders.items()}


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("[!.]*")):
        if ENDING.search(path.name) or path.is_dir():
            files.setdefault(ENDING.sub("", path.name), []).append(path)
    return files


def _values_by_name(path: Path) -> dict[str, str]:
    """nnU-Net maps names to values, and the Decathlon values to names."""
    try:
        listed = json.loads(path.read_bytes())["labels"] if path.exists() else {}
        return {str(b if a.isdigit() else a): str(a if a.isdigit() else b) for a, b in listed.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged or lists no labels. Mend it, or remove it.") from error


def _read(images: list[Path], label_files: list[Path], wanted: Sequence[str]) -> tuple[Volume, Crop]:
    for kind, files in (("image", images), ("label", label_files)):
        if len(files) != 1:
            raise InputError(f"It has {len(files) or 'no'} {kind} files, and needs one.")
    scan, (grid, labels) = read_scan(images[0]).upright(), read_labels(path := label_files[0])
    painted = [str(value) for value, label in labels.items() if not label.mask.box.is_empty]
    if not painted:
        raise InputError("Its label image is empty.")
    if not wanted and len(painted) > 1:
        raise InputError(f"It has the labels {', '.join(painted)}. Choose one or more with --label.")
    masks = [labels[choose_label(labels, label, path, "--label")].mask for label in wanted or painted]
    mask = reduce(Crop.union, masks)
    truth = mask.moved(grid, scan).trimmed()
    if np.count_nonzero(truth.array) * scan.voxel_ml < 0.7 * np.count_nonzero(mask.array) * grid.voxel_ml:
        raise InputError("Its label lies outside its image.")
    if truth.array.mean() > 0.9 and (truth.box.shape == scan.shape).all():
        raise InputError("Its label covers the whole image.")
    return scan, truth
