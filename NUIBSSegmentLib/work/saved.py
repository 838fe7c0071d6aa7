"""Saved work: a NumPy archive, without pickle, of the inputs, the coefficients and the mask.

The entry `index` is JSON. In it, `{"array": NAME}` stands for another entry.
"""

from __future__ import annotations

import dataclasses
import json
import zipfile
import zlib
from typing import IO, Any, get_args

import numpy as np

from ..errors import InputError
from ..image.box import Box
from ..image.crop import Crop
from ..image.plane import Plane
from ..image.volume import Grid, Volume
from ..surface.surface import Surface
from .edits import Edit
from .history import History, Step
from .state import Snapshot, State

FORMAT = "NUIBSSegment work"
FORMAT_VERSION = 1
MOST_UNPACKED_BYTES = 2**31
KINDS = {kind.__name__: kind for kind in get_args(Edit)}


def write_work(file: IO[bytes], scan: Volume, history: History, follow_image: bool) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, Crop):
            return {
                "low": value.box.low.tolist(),
                "high": value.box.high.tolist(),
                "bits": encode(np.packbits(value.array)),
            }
        if isinstance(value, Plane):
            return {"origin": value.origin.tolist(), "normal": value.normal.tolist()}
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = value.astype(np.int32) if value.dtype.kind == "i" else value
            return {"array": name}
        if isinstance(value, (list, tuple)):
            return [encode(item) for item in value]
        return value

    shown = max((number for number, step in enumerate(history.steps) if step.snapshot), default=None)
    steps = []
    for number, step in enumerate(history.steps):
        added = [
            {"handle": handle, "kind": type(edit).__name__}
            | {field.name: encode(getattr(edit, field.name)) for field in dataclasses.fields(edit)}
            for handle, edit in step.added.items()
        ]
        steps.append({"added": added, "removed": sorted(step.removed), "closed": step.closed})
        if step.snapshot and number == shown:
            state = step.snapshot.restore()
            steps[-1]["result"] = {
                "knots": encode(state.surface.knots),
                "coefficients": encode(state.surface.coefficients),
                "mask": encode(state.mask),
                "device": state.device,
            }
    index = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "scan": {"shape": scan.shape, "ijk_to_ras": scan.ijk_to_ras.tolist(), "checksum": _checksum(scan)},
        "follow_image": follow_image,
        "last_handle": history.last_handle,
        "steps": steps,
    }
    np.savez_compressed(file, index=np.frombuffer(json.dumps(index).encode(), np.uint8), **arrays)


def read_work(file: IO[bytes], scan: Volume, name: str) -> tuple[History, bool]:
    """The history, and whether it follows the image. `name` stands for the file in messages."""
    try:
        with np.lib.npyio.NpzFile(file) as arrays:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MOST_UNPACKED_BYTES:
                raise ValueError("too large")
            text = arrays["index"].tobytes()
            header = json.loads(text)
            if header["format"] == FORMAT and header["version"] > FORMAT_VERSION:
                raise InputError(f"{name} was saved by a newer NUIBSSegment. Update NUIBSSegment to open it.")
            saved = header["scan"]
            if not scan.matches(Grid(saved["shape"], saved["ijk_to_ras"])) or saved["checksum"] != _checksum(scan):
                raise InputError(f"{name} was made for another scan. Open it with the scan that it was drawn on.")
            index = json.loads(text, object_hook=lambda fields: _decode(fields, arrays, scan))
            return _history(index, scan), bool(index["follow_image"])
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        OSError,
        RuntimeError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{name} is damaged or is not saved NUIBSSegment work. Open another copy.") from error


def _decode(fields: dict[str, Any], arrays: np.lib.npyio.NpzFile, scan: Volume) -> Any:
    if "array" in fields:
        array = arrays[fields["array"]]
        return array.astype(int) if array.dtype.kind == "i" else array
    if "bits" in fields:
        box = Box(np.array(fields["low"], int), np.array(fields["high"], int)) & scan.box
        return Crop(box, np.unpackbits(fields["bits"], count=box.shape.prod()).view(bool).reshape(box.shape))
    return Plane(**fields) if "normal" in fields else fields


def _history(index: dict[str, Any], scan: Volume) -> History:
    history = History()
    history.last_handle = int(index["last_handle"])
    for saved in index["steps"]:
        step = Step(removed=set(saved["removed"]), closed=saved["closed"])
        for fields in saved["added"]:
            handle, kind = fields.pop("handle"), KINDS[fields.pop("kind")]
            step.added[handle] = kind(**fields)
        if result := saved.get("result"):
            surface = Surface(scan, result["knots"], result["coefficients"])
            step.snapshot = Snapshot(State.showing(result["mask"], surface, result["device"]))
        history.steps.append(step)
    return history


def _checksum(scan: Volume) -> int:
    """Of a lattice of about 32 voxels an axis, so that it takes no longer for a large scan."""
    lattice = scan.array[tuple(slice(None, None, max(1, side // 32)) for side in scan.shape)]
    return zlib.crc32((np.nan_to_num(lattice.astype("<f4")) + 0).tobytes())
