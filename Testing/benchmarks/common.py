"""What the benchmarks share. Importing it makes the tests' helpers and `../shared/bench` importable."""

import sys
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from NUIBSSegmentLib import Volume

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared/data"
sys.path += [str(ROOT / "Testing"), str(ROOT.parent / "shared/bench")]


def seconds(action, repeats=1):
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def print_head(*columns):
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")


def print_row(*cells, digits=3):
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.{digits}f}" for cell in cells), "|", flush=True)


def read_case(name):
    """A case folder under `cases`, or a mask under `shapes`, which is then its own image."""
    from support.scans import Case

    if "/" not in name:
        mask = Volume.read(DATA / f"shapes/{name}.nii.gz")
        return Case(mask, mask.array > 0)
    scan, labels = (Volume.read(DATA / "cases" / name / f"{part}.nii.gz") for part in ("image", "label"))
    return Case(scan, labels.array > 0)


def padded(case, shape):
    """The same structure, in its place, in a larger scan."""
    widths = [(0, side - old) for side, old in zip(shape, case.truth.shape, strict=True)]
    scan = Volume(np.pad(case.scan.array, widths, constant_values=case.scan.array.min()), case.scan.ijk_to_ras)
    return type(case)(scan, np.pad(case.truth, widths))


def stretched(mask, shape):
    """A mask's bounding box and a small margin, resampled to a shape."""
    tight = np.pad(mask[ndimage.find_objects(mask.view(np.uint8))[0]], 2)
    return ndimage.zoom(tight * np.float32(1), np.divide(shape, tight.shape), order=1) > 0.5


def full_size_ct():
    """The aorta at 0.48×0.48×0.62 mm, in a 512×512×800 scan."""
    case = read_case("aorta_cta/chest")
    zoom = case.scan.spacing_mm / [0.62, 0.48, 0.48]
    ijk_to_ras = case.scan.ijk_to_ras / [*zoom[::-1], 1]
    image, truth = (
        ndimage.zoom(array, zoom, order=1)[:800, :512, :512]
        for array in (case.scan.array.astype(np.int16), case.truth * np.uint8(255))
    )
    return padded(type(case)(Volume(image, ijk_to_ras), truth > 127), (800, 512, 512))
