"""Model files: NumPy archives with a format version and no pickle. Reading one needs no torch."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files.atomic import replacing
from ..files.npz import DAMAGE, open_npz
from .cohort import FRACTIONS, PROFILE_FRACTIONS, Cohort

FORMAT_VERSION = 3
MOST_UNPACKED_BYTES = 2**28
BUNDLED = Path(__file__).with_name("bundled.npz")

FilePath = str | os.PathLike[str]


def write_model(path: FilePath, arrays: dict[str, Any], cohort: Cohort | None = None) -> None:
    """Write a network's arrays and, for a site's model, its cohort: whole or not at all."""
    arrays = arrays | {f"cohort/{name}": value for name, value in (cohort._asdict() if cohort else {}).items()}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


@contextmanager
def open_model(path: FilePath) -> Iterator[Mapping[str, np.ndarray]]:
    """The file's arrays. Whatever goes wrong with them inside the block counts as damage."""
    try:
        with open(path, "rb") as file, open_npz(file, MOST_UNPACKED_BYTES) as arrays:
            if int(arrays["format_version"]) <= FORMAT_VERSION:
                yield arrays
                return
    except DAMAGE as error:
        raise InputError(f"{path} is missing, damaged or not a NUIBSSegment model. Choose another file.") from error
    raise InputError(f"{path} is a model from a newer NUIBSSegment. Update NUIBSSegment to use it.")


def read_cohort(path: FilePath) -> Cohort | None:
    """None for weights that no site has trained, which work only from strokes."""
    with open_model(path) as arrays:
        if not any(name.startswith("cohort/") for name in arrays):
            return None
        shapes = FRACTIONS.shape, FRACTIONS.shape, (3,), (-1, len(PROFILE_FRACTIONS)), (-1, 3)
        parts = [np.asarray_chkfinite(arrays[f"cohort/{name}"], float) for name in Cohort._fields]
        cohort = Cohort(*map(np.reshape, parts, shapes))
        if min(cohort.extent_mm.min(), cohort.fields_mm.min(), len(cohort.profiles)) <= 0:
            raise ValueError("the sizes are not positive")
        return cohort
