"""Small phantoms and measures that several tests use."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import vtk_to_numpy

from NUIBSSegmentLib import Segmenter, Volume
from NUIBSSegmentLib.surface.mesh import triangles
from NUIBSSegmentLib.training.user import User

ROOT = Path(__file__).resolve().parents[1]


class Case(NamedTuple):
    scan: Volume
    truth: np.ndarray


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def ball(shape, centre_mm, radius_mm, spacing_mm=(1, 1, 1)):
    """All in array order."""
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing_mm - centre_mm, axis=-1) < radius_mm


def volume_of(array, spacing_mm=(1, 1, 1)):
    return Volume(array, np.diag([*spacing_mm[::-1], 1]))


def scan_of(mask, spacing_mm=(1, 1, 1), noise=8):
    image = ndimage.gaussian_filter(mask * np.float32(100), 0.6)
    return volume_of(image + noise * np.random.default_rng(0).standard_normal(mask.shape, np.float32), spacing_mm)


def line(start, end):
    return np.unique(np.rint(np.linspace(start, end, 200)).astype(int), axis=0)


def painted(scan, strokes, **options):
    """A segmenter with the strokes of a label image."""
    segmenter = Segmenter(scan, **options)
    segmenter.add_stroke(strokes == 1)
    segmenter.add_stroke(strokes == 2, foreground=False)
    return segmenter


def opening_strokes(case):
    """A label image with a cross inside the structure and a box around it, on three slices."""
    strokes = np.zeros(case.truth.shape, np.uint8)
    box = ndimage.find_objects(case.truth.view(np.uint8))[0]
    depth = ndimage.distance_transform_edt(case.truth[box])
    centre = np.unravel_index(depth.argmax(), depth.shape)
    offsets = np.indices(depth.shape) - np.reshape(centre, (3, 1, 1, 1))
    strokes[box][((offsets == 0).sum(0) >= 2) & (depth > 3)] = 1
    wider = tuple(slice(max(0, side.start - 6), side.stop + 6) for side in box)
    faces = np.pad(np.zeros(np.subtract(strokes[wider].shape, 2), bool), 1, constant_values=True)
    through = [at + side.start - wide.start for at, side, wide in zip(centre, box, wider, strict=True)]
    strokes[wider][faces & (np.indices(faces.shape) == np.reshape(through, (3, 1, 1, 1))).any(0)] = 2
    return strokes


def correction(case, mask, seed=0):
    """The voxels of one corrective stroke, and whether it is foreground."""
    user = User(case.truth, case.scan.spacing_mm, np.random.default_rng(seed))
    user.traces = user.sloppy = False
    inside, outside = user.correct(mask)
    return (inside, True) if len(inside) else (outside, False)


def vertices(mesh):
    return vtk_to_numpy(mesh.GetPoints().GetData()).astype(float)


def enclosed_mm3(mesh):
    """Negative if the triangles face inwards."""
    return np.linalg.det((vertices(mesh) - vertices(mesh).mean(0))[triangles(mesh)]).sum() / 6


def is_closed(mesh):
    edges = triangles(mesh)[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)
    return len(edges) > 0 and np.array_equal(np.unique(edges, axis=0), np.unique(edges[:, ::-1], axis=0))


def run_python(code, *arguments):
    """What the code prints in a new interpreter."""
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
