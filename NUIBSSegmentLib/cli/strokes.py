"""Which labels of a file are the user's foreground and background strokes."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..cascade.marks import NO_VOXELS, Marks
from ..errors import InputError
from ..image.labels import Label, covered_voxels, read_labels
from ..image.volume import Grid


def read_strokes(path: Path, scan: Grid, foreground: str | None, background: str | None) -> Marks:
    """By default the structure is label 1, or the first segment that is not the background. All others are outside."""
    grid, labels = read_labels(path)
    outside = {choose_label(labels, background, path, "--background")} if background else set()
    segments = [value for value, label in labels.items() if label.name and label.name.lower() != "background"]
    default = next((value for value in segments if value not in outside), 1)
    inside = choose_label(labels, foreground or str(default), path, "--foreground")
    if inside in outside:
        raise InputError(f"Label {inside} cannot be both the structure and the background. Set --foreground.")
    groups = ({inside}, outside or labels.keys() - {inside})
    marks = Marks(
        *(
            np.vstack([NO_VOXELS, *(covered_voxels(labels[value].mask, grid, scan) for value in sorted(group))])
            for group in groups
        )
    )
    if not len(marks.inside):
        raise InputError(f"The foreground strokes in {path} lie outside the scan. Paint them on this scan.")
    return marks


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
