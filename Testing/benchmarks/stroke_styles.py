"""Dice after an opening in other styles than the shared robot's, on two cases a set and on thick stacks of them."""

import numpy as np
from common import DATA, print_head, print_row
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.morphology import skeletonize

# isort: split
import cases
import robot
from methods import METHODS

from NUIBSSegmentLib.training.simulation.user import Section

STACK_SLICES, STACK_MM = 10, 10


def dots(line, count):
    """Evenly spread round the line's middle, or along it."""
    pixels = np.argwhere(line)
    chosen = [pixels[len(pixels) // 2]]
    for _ in range(count - 1):
        chosen.append(pixels[np.linalg.norm(pixels[:, None] - chosen, axis=2).min(1).argmax()])
    spots = np.zeros_like(line)
    spots[tuple(np.transpose(chosen))] = True
    return spots


def widened(line, pixels):
    return ndimage.distance_transform_edt(~line) <= pixels


PENS = {
    "Dots": lambda line, count, radius: widened(dots(line, count), 1),
    "Short dashes": lambda line, count, radius: widened(dots(line, count), max(2, radius / 4)) & line,
    "A thick brush": lambda line, count, radius: widened(line, max(1, radius / 3)),
    "One slice only": lambda line, count, radius: line,
    "Thin strokes on every slice": lambda line, count, radius: skeletonize(line),
    "Oblique planes": lambda line, count, radius: line,
}


def planes(style, case, rng):
    """Pairs of a voxel and a normal, in array order."""
    centre = robot._deepest(case.truth, case.spacing)[0]
    if style == "Thin strokes on every slice":
        return [(np.r_[k, centre[1:]], np.eye(3)[0]) for k in np.flatnonzero(case.truth.any((1, 2)))]
    normals = Rotation.from_quat(rng.normal(size=4)).as_matrix() if style == "Oblique planes" else np.eye(3)
    return [(centre, normal) for normal in normals[: 1 if style == "One slice only" else 3]]


def opening(style, case):
    """On each plane, the robot's line in the thickest part and its loop, redrawn with the style's pen."""
    rng, strokes, pixel = np.random.default_rng(0), [], np.ones(2)
    for voxel, normal in planes(style, case, rng):
        section = Section(case.truth.shape, case.spacing, voxel, normal)
        region = section.cut(case.truth)
        radius = np.sqrt(region.sum() / np.pi)
        for line, count, side in (
            (robot._centre_line(region, pixel), 1, True),
            (robot._loop(region, pixel, rng), 4, False),
        ):
            if (line := line & section.in_scan).any():
                voxels = section.lift(PENS[style](line, count, radius) & (region == side))
                strokes.append(robot.Stroke(voxels, side))
    return [stroke for stroke in strokes if len(stroke.voxels)]


def as_stack(case):
    """Ten thick slices around the structure, or None if the scan is too short."""
    thickness = STACK_MM / case.spacing[0]
    if (room := len(case.truth) - STACK_SLICES * thickness) < 0:
        return None
    first = np.clip(ndimage.center_of_mass(case.truth)[0] - STACK_SLICES * thickness / 2, 0, room)
    edges = np.rint(first + thickness * np.arange(STACK_SLICES + 1)).astype(int)
    image, truth = (
        np.array([part.mean(0, np.float32) for part in np.split(array, edges)[1:-1]])
        for array in (case.image, case.truth)
    )
    spacing, ijk_to_ras = np.r_[STACK_MM, case.spacing[1:]], case.ijk_to_ras * [1, 1, thickness, 1]
    return case._replace(image=image, truth=truth > 0.5, spacing=spacing, ijk_to_ras=ijk_to_ras)


def scores(style, case):
    strokes = opening(style, case)
    return [cases.dice(method(case).update(strokes), case.truth) for method in METHODS.values()]


if __name__ == "__main__":
    scans = [[cases.read(folder) for folder in folders] for folders in cases.find(DATA / "cases", 2).values()]
    stacks = [found for group in scans if (found := [stack for stack in map(as_stack, group) if stack])]
    for title, sets in (("As scanned", scans), ("Thick stacks", stacks)):
        print_head(f"{title}, {sum(map(len, sets))} cases", "NUIBSSegment", "Grow from seeds", "Tuned", "Error ratio")
        for style in PENS:
            ours, *peers = np.mean([np.mean([scores(style, case) for case in group], 0) for group in sets], 0)
            print_row(style, ours, *peers, f"{(1 - ours) / (1 - max(peers)):.2f}")
