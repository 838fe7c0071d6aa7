"""Meshes as files."""

from __future__ import annotations

import os

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkTransform
from vtkmodules.vtkFiltersGeneral import vtkTransformPolyDataFilter
from vtkmodules.vtkIOGeometry import vtkSTLWriter

from .atomic import replacing


def write_stl(mesh: vtkPolyData, path: str | os.PathLike[str], to_ras: np.ndarray | None = None) -> None:
    """A binary STL file in LPS, which the header says and which Slicer and most other programs assume."""
    ras_to_lps = vtkTransform()
    ras_to_lps.Scale(-1, -1, 1)
    if to_ras is not None:
        ras_to_lps.Concatenate(to_ras.ravel())
    turned = vtkTransformPolyDataFilter()
    turned.SetTransform(ras_to_lps)
    turned.SetInputData(mesh)
    writer = vtkSTLWriter()
    writer.SetInputConnection(turned.GetOutputPort())
    writer.SetFileTypeToBinary()
    writer.SetHeader("NUIBSSegment SPACE=LPS")
    with replacing(path) as scratch:
        writer.SetFileName(str(scratch))
        writer.Write()
        if scratch.stat().st_size != 84 + 50 * mesh.GetNumberOfPolys():
            raise OSError("the disk is full or failing")
