"""Saved work: the inputs, and the coefficients and the mask of the last result."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from ..editing.checks import checked, checked_mask
from ..editing.state import Snapshot, State
from ..errors import InputError
from ..image.volume import Grid, Volume
from ..surface.surface import Surface
from .archive import read_archive, write_archive
from .steps import History, Step


def write_work(
    file: IO[bytes], scan: Volume, history: History, follow_image: bool, restore: Callable[[Snapshot], State]
) -> None:
    steps: list[dict[str, Any]] = [
        {"added": list(step.added.items()), "removed": sorted(step.removed), "closed": step.closed}
        for step in history.steps
    ]
    for saved, step in zip(reversed(steps), reversed(history.steps), strict=True):
        if step.snapshot:
            state = restore(step.snapshot)
            saved["result"] = {"surface": state.surface, "mask": state.mask, "device": state.device}
            break
    scan_id = {"grid": Grid(scan.shape, scan.ijk_to_ras), "checksum": checksum(scan)}
    write_archive(file, scan_id | {"follow_image": follow_image, "last_handle": history.last_handle, "steps": steps})


def read_work(file: IO[bytes], scan: Volume, name: str) -> tuple[History, bool]:
    """The history, and whether it follows the image. `name` stands for the file in messages."""
    with read_archive(file, name) as work:
        if scan.matches(work["grid"]) and work["checksum"] == checksum(scan):
            history = History()
            history.steps = [_step(saved, scan) for saved in work["steps"]]
            history.last_handle = max([int(work["last_handle"]), *(h for step in history.steps for h in step.added)])
            return history, bool(work["follow_image"])
    raise InputError(f"{name} was made for another scan. Open it with the scan that it was drawn on.")


def _step(saved: dict[str, Any], scan: Volume) -> Step:
    added = {int(handle): checked(edit, scan) for handle, edit in saved["added"]}
    step = Step(added, set(map(int, saved["removed"])), bool(saved["closed"]))
    if result := saved.get("result"):
        surface = Surface(scan, result["surface"].knots, result["surface"].coefficients)
        step.snapshot = Snapshot(State.showing(checked_mask(result["mask"], scan), surface, str(result["device"])))
    return step


def checksum(scan: Volume) -> int:
    """Of a lattice of about 32 voxels an axis, so that it takes no longer for a large scan."""
    lattice = scan.array[tuple(slice(None, None, max(1, side // 32)) for side in scan.shape)]
    return zlib.crc32((np.nan_to_num(lattice.astype("<f4")) + 0).tobytes())
