"""The files that a command writes."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..cascade.marks import NO_MARKS, Marks
from ..errors import InputError
from ..files.atomic import check_writable
from ..files.writing import ENDINGS
from ..image.volume import Volume
from ..surface.surface import Surface


def make_folder(path: Path) -> None:
    """With its parents, unless it exists."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}. Choose another path.") from error


class Outputs(NamedTuple):
    """The paths that the user has named."""

    mask: Path
    mesh: Path | None
    preview: Path | None

    def check(self, *inputs: Path) -> None:
        """Refuse, before any work, a path that cannot be written or that would replace an input."""
        for path, endings in zip(self, (ENDINGS, (".stl",), (".png",)), strict=True):
            if path is None:
                continue
            if not path.name.lower().endswith(endings):
                raise InputError(f"Cannot write {path} in that format. End its name with {' or '.join(endings)}.")
            if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"{path} is an input and would be overwritten. Choose another path.")
            check_writable(path)

    def write(self, scan: Volume, mask: np.ndarray, surface: Surface, marks: Marks = NO_MARKS) -> None:
        """The mask on the scan's grid, and the mesh and the preview if they were asked for."""
        scan.filled(mask).write(self.mask)
        if self.mesh or self.preview:
            from ..files.meshes import write_stl
            from .preview import write_preview

            mesh = surface.to_mesh()
            if self.mesh:
                write_stl(mesh, self.mesh)
            if self.preview:
                write_preview(scan, surface, mesh, marks, self.preview)
