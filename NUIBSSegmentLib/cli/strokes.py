"""Which labels of a file are the user's foreground and background strokes."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..cascade.marks import NO_VOXELS, Marks
from ..errors import InputError, warn
from ..files.labels import choose_label, covered_voxels, is_displaced, placed_on, read_labels
from ..image.volume import Grid


def read_strokes(
    path: Path, scan: Grid, foreground: str | None, background: str | None, needs_inside: bool = True
) -> Marks:
    """By default the structure is label 1, or the first segment that is not the background. All others are outside.

    :param needs_inside: False where a mask is mended, for which outside strokes can be enough.
    """
    grid, labels = read_labels(path)
    grid = placed_on(grid, scan)
    outside = {choose_label(labels, background, path, "--background")} if background else set()
    segments = [value for value, label in labels.items() if label.name and label.name.lower() != "background"]
    default = next((value for value in segments if value not in outside), 1)
    is_unpainted = (
        not needs_inside
        and not foreground
        and (default in outside or default not in labels or labels[default].mask.box.is_empty)
    )
    inside = set() if is_unpainted else {choose_label(labels, foreground or str(default), path, "--foreground")}
    if inside & outside:
        raise InputError(f"Label {min(inside)} cannot be both the structure and the background. Set --foreground.")
    groups = (inside, outside or labels.keys() - inside)
    marks = Marks(
        *(
            np.vstack([NO_VOXELS, *(covered_voxels(labels[value].mask, grid, scan) for value in sorted(group))])
            for group in groups
        )
    )
    if not len(marks.inside if inside else marks.outside):
        raise InputError(f"The strokes in {path} lie outside the scan. Paint them on this scan.")
    if is_displaced(grid, scan):
        away = f"lies up to {grid.offset_mm(scan):.1f} mm from it"
        warn(f"{path} has the scan's shape, but {away}. It is used where its own header puts it.")
    return marks
