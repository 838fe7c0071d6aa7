"""Measures of masks and meshes."""

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkPolyDataConnectivityFilter

from NUIBSSegmentLib.surface.mesh import triangles


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def count_strays(before, after, stroke_voxels, spacing_mm):
    """The changed voxels that are over 10 mm from the stroke and from the change connected to it."""
    painted = np.zeros_like(after)
    painted[tuple(stroke_voxels.T)] = True
    box = ndimage.find_objects(((changed := before != after) | painted).view(np.uint8))[0]
    connected = ndimage.binary_propagation(painted[box], np.ones((3, 3, 3)), (changed | painted)[box])
    return np.count_nonzero(changed[box] & (ndimage.distance_transform_edt(~connected, spacing_mm) > 10))


def count_shells(mesh):
    parts = vtkPolyDataConnectivityFilter()
    parts.SetInputData(mesh)
    parts.SetExtractionModeToAllRegions()
    parts.Update()
    return parts.GetNumberOfExtractedRegions()


def vertices(mesh):
    return vtk_to_numpy(mesh.GetPoints().GetData()).astype(float)


def enclosed_mm3(mesh):
    """Negative if the triangles face inwards."""
    return np.linalg.det((vertices(mesh) - vertices(mesh).mean(0))[triangles(mesh)]).sum() / 6


def is_closed(mesh):
    edges = triangles(mesh)[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)
    return len(edges) > 0 and np.array_equal(np.unique(edges, axis=0), np.unique(edges[:, ::-1], axis=0))


def distance_to_surface_mm(surface, points):
    """The greatest over the points, along the field's gradient by Newton's method."""
    moved = np.array(points, float, ndmin=2)
    for _ in range(6):
        values = surface.evaluate(moved)
        gradients = np.transpose([surface.evaluate(moved + 0.01 * axis) - values for axis in np.eye(3)]) / 0.01
        moved -= gradients * (values / (gradients**2).sum(1))[:, None]
    return np.linalg.norm(moved - points, axis=1).max()
