"""Model files: NumPy archives with a format version and no pickle. Reading one needs no torch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files.atomic import replacing
from ..files.npz import read_npz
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


class ModelFile:
    """A model's arrays, each checked as it is taken.

    :ivar damaged: the error to raise for content that no model has.
    """

    def __init__(self, path: FilePath) -> None:
        self.damaged = InputError(f"{path} is missing, damaged or not a NUIBSSegment model. Choose another file.")
        try:
            with open(path, "rb") as file:
                self.arrays = read_npz(file, MOST_UNPACKED_BYTES, str(self.damaged))
        except OSError as error:
            raise self.damaged from error
        self.version = int(self.take("format_version", ()))
        if self.version > FORMAT_VERSION:
            raise InputError(f"{path} is a model from a newer NUIBSSegment. Update NUIBSSegment to use it.")

    def take(self, name: str, shape: Sequence[int]) -> np.ndarray:
        """An array of finite numbers and of that shape, in which −1 stands for any length."""
        array = self.arrays.get(name, np.array("absent"))
        fits = array.ndim == len(shape) and all(side in (-1, own) for side, own in zip(shape, array.shape, strict=True))
        if not fits or not array.size or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise self.damaged
        return array

    def cohort(self) -> Cohort | None:
        """None for weights that no site has trained, which work only from the user's inputs."""
        if not any(name.startswith("cohort/") for name in self.arrays):
            return None
        shapes = FRACTIONS.shape, FRACTIONS.shape, (3,), (-1, len(PROFILE_FRACTIONS)), (-1, 3)
        names = (f"cohort/{name}" for name in Cohort._fields)
        cohort = Cohort(*(self.take(name, shape).astype(float) for name, shape in zip(names, shapes, strict=True)))
        if min(cohort.extent_mm.min(), cohort.fields_mm.min()) <= 0:
            raise self.damaged
        return cohort


def read_cohort(path: FilePath) -> Cohort | None:
    """As `ModelFile.cohort`."""
    return ModelFile(path).cohort()
