"""Small phantoms and measures that several tests use."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.measure import find_contours
from vtkmodules.util.numpy_support import vtk_to_numpy

from NUIBSSegmentLib import Plane, Segmenter, Volume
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


def site_case(seed):
    """A bright ball to segment, beside a dark one, at any gain."""
    rng, shape = np.random.default_rng(seed), (32, 40, 40)
    truth, other = (ball(shape, rng.uniform(-2, 2, 3) + (16, at, at), radius) for at, radius in ((15, 9), (30, 5)))
    image = scan_of(truth - 0.6 * other).array.astype(np.float32)
    return Case(volume_of(image * rng.uniform(0.5, 20) + rng.uniform(-100, 100)), truth)


def write_case(case, folder):
    folder.mkdir(parents=True)
    case.scan.write(folder / "image.nii.gz")
    Volume(case.truth, case.scan.ijk_to_ras).write(folder / "label.nii.gz")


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


def count_strays(before, after, stroke_voxels, spacing_mm):
    """The changed voxels that are over 10 mm from the stroke and from the change connected to it."""
    painted = np.zeros_like(after)
    painted[tuple(stroke_voxels.T)] = True
    box = ndimage.find_objects(((changed := before != after) | painted).view(np.uint8))[0]
    connected = ndimage.binary_propagation(painted[box], np.ones((3, 3, 3)), (changed | painted)[box])
    return np.count_nonzero(changed[box] & (ndimage.distance_transform_edt(~connected, spacing_mm) > 10))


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


def circle(centre, normal, radius_mm, points=60):
    """A plane, and a curve on it."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    plane = Plane(centre, normal)
    return plane, plane.lift(radius_mm * np.transpose([np.cos(angles), np.sin(angles)]))


def traced(case, plane):
    """The true outline on a plane, found without the product's own sectioning."""
    scan, pixel_mm = case.scan, case.scan.spacing_mm.min()
    flat = plane.flatten(scan.to_ras(scan.box.corners()))
    low, shape = flat.min(0) - 2 * pixel_mm, np.ceil(np.ptp(flat, axis=0) / pixel_mm).astype(int) + 5
    voxels = scan.to_voxels(plane.lift(low + np.moveaxis(np.indices(shape), 0, -1) * pixel_mm))
    section = ndimage.map_coordinates(case.truth, np.moveaxis(voxels, -1, 0), np.float32, 1, "grid-constant")
    return [plane.lift(low + curve[:-1] * pixel_mm) for curve in find_contours(section, 0.5) if len(curve) > 6]


def run_python(code, *arguments):
    """What the code prints in a new interpreter."""
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write_dicom(scan, folder, series="1.2.826.0.1.3680043.2.1125.1", slope=1, compressed=False, extra=None):
    """One CT series, under file names that are not in the slices' order. `slope` may differ from slice to slice."""
    folder.mkdir(parents=True, exist_ok=True)
    ijk_to_lps = np.diag([-1, -1, 1, 1]) @ scan.ijk_to_ras
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetUseCompression(compressed)
    for k, name in enumerate(np.random.default_rng(0).permutation(scan.shape[0])):
        own_slope = np.broadcast_to(slope, scan.shape[0])[k]
        image = sitk.GetImageFromArray(scan.array[k].astype(np.int16 if own_slope == 1 else float))
        image.SetSpacing(scan.spacing_mm[:0:-1].tolist())
        tags = {
            "0008|0060": "CT",
            "0020|000e": series,
            "0020|0032": "\\".join(f"{part:.5f}" for part in (ijk_to_lps @ [0, 0, k, 1])[:3]),
            "0020|0037": "\\".join(f"{part:.8f}" for part in (ijk_to_lps[:3, :2] / scan.spacing_mm[:0:-1]).T.ravel()),
        }
        if own_slope != 1:
            tags |= {"0028|1053": own_slope, "0028|1052": -1024, "0028|0100": 16, "0028|0101": 16, "0028|0102": 15}
            tags["0028|0103"] = 1
        for tag, value in (tags | (extra or {})).items():
            image.SetMetaData(tag, str(value))
        writer.SetFileName(str(folder / f"{series[-1]}-{name}.dcm"))
        writer.Execute(image)
