"""Strokes and contours for tests."""

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from NUIBSSegmentLib import Plane, Segmenter
from NUIBSSegmentLib.training.simulation.user import User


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


def middle_stroke(truth):
    """A line through the deepest part of the structure's largest slice."""
    k = truth.sum((1, 2)).argmax()
    depth = ndimage.distance_transform_edt(truth[k])
    j = np.unravel_index(depth.argmax(), depth.shape)[0]
    return np.array([(k, j, i) for i in np.flatnonzero(depth[j] > 0.5 * depth.max())])


def correction(case, mask, seed=0):
    """The voxels of one corrective stroke, and whether it is foreground."""
    user = User(case.truth, case.scan.spacing_mm, np.random.default_rng(seed))
    user.traces = user.sloppy = False
    inside, outside = user.correct(mask)
    return (inside, True) if len(inside) else (outside, False)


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
