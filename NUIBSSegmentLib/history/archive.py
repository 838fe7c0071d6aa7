"""The container of saved work and of messages to the worker: a NumPy archive without pickle.

The entry `index` is JSON. In it, an object with a `kind` stands for an array in another entry, or for one of our types.
"""

from __future__ import annotations

import dataclasses
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, get_args

import numpy as np

from ..editing.inputs import Input
from ..editing.state import State
from ..errors import InputError
from ..files.npz import DAMAGE, open_npz
from ..image.box import Box
from ..image.crop import Crop
from ..image.plane import Plane
from ..image.volume import Grid
from ..surface.surface import Surface

FORMAT_VERSION = 1
MOST_UNPACKED_BYTES = 2**31


def _mask(low: list[int], high: list[int], bits: np.ndarray) -> Crop:
    box = Box(np.array(low, int).reshape(3), np.array(high, int).reshape(3))
    return Crop(box, np.unpackbits(bits)[: box.shape.prod()].view(bool).reshape(box.shape))


def _surface(grid: Grid, knots: list[np.ndarray], coefficients: np.ndarray) -> Surface:
    if [axis.shape for axis in knots] != [(side + 4,) for side in coefficients.shape] or len(knots) != 3:
        raise ValueError("the knots do not fit the coefficients")
    if not all((np.diff(axis) > 0).all() and np.abs(axis).max() < 1e6 for axis in knots):
        raise ValueError("the knots are out of order")
    return Surface(grid, knots, np.asarray_chkfinite(coefficients))


FIELDS: dict[type, list[str]] = {
    Grid: ["shape", "ijk_to_ras"],
    Plane: ["origin", "normal"],
    Surface: ["grid", "knots", "coefficients"],
    **{kind: [field.name for field in dataclasses.fields(kind)] for kind in (State, *get_args(Input))},
}
MAKERS: dict[str, Callable[..., Any]] = {kind.__name__: kind for kind in FIELDS} | {"Mask": _mask, "Surface": _surface}


def write_archive(file: IO[bytes], content: dict[str, Any], compressed: bool = True) -> None:
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, Crop):
            low, high, bits = value.box.low.tolist(), value.box.high.tolist(), np.packbits(value.array)
            return encode({"kind": "Mask", "low": low, "high": high, "bits": bits})
        if type(value) in FIELDS:
            return encode({"kind": type(value).__name__} | {name: getattr(value, name) for name in FIELDS[type(value)]})
        if isinstance(value, np.ndarray):
            arrays[entry := str(len(arrays))] = value.astype(np.int32) if value.dtype.kind == "i" else value
            return {"kind": "Array", "entry": entry}
        if isinstance(value, dict):
            return {key: encode(item) for key, item in value.items()}
        return [encode(item) for item in value] if isinstance(value, list | tuple) else value

    index = json.dumps({"version": FORMAT_VERSION} | encode(content))
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, array in ({"index": np.frombuffer(index.encode(), np.uint8)} | arrays).items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


@contextmanager
def read_archive(file: IO[bytes], name: str) -> Iterator[dict[str, Any]]:
    """The content. Whatever goes wrong with it inside the block counts as damage. `name` stands for it in messages."""

    def decode(fields: dict[str, Any]) -> Any:
        kind = fields.pop("kind", None)
        if kind == "Array":
            array = arrays[fields["entry"]]
            return array.astype(int) if array.dtype.kind == "i" else array
        return MAKERS[kind](**fields) if kind else fields

    try:
        with open_npz(file, MOST_UNPACKED_BYTES) as arrays:
            index = arrays["index"].tobytes()
            if json.loads(index)["version"] <= FORMAT_VERSION:
                yield json.loads(index, object_hook=decode)
                return
    except DAMAGE as error:
        raise InputError(f"{name} is damaged or is not saved NUIBSSegment work. Open another copy.") from error
    raise InputError(f"{name} was saved by a newer NUIBSSegment. Update NUIBSSegment to open it.")
