"""How time and memory grow with the size of the scan and the length of the history. Needs Linux."""

import gc
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from common import full_size_ct, padded, read_case, seconds

from NUIBSSegmentLib import Segmenter, Volume

MEASURED = """
import re, sys
from NUIBSSegmentLib.cli.main import main
main(sys.argv[1:])
print("peak", int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 // 10**6, "MB")
"""


def peak_memory():
    from support.inputs import opening_strokes
    from support.measures import dice

    case = full_size_ct()
    with tempfile.TemporaryDirectory() as folder:
        scan, strokes, mask = (Path(folder, f"{name}.nii.gz") for name in ("scan", "strokes", "mask"))
        case.scan.write(scan)
        Volume(opening_strokes(case), case.scan.ijk_to_ras).write(strokes)
        options = "--strokes", strokes, "-o", mask, "--mesh", Path(folder, "a.stl"), "--preview", Path(folder, "a.png")
        subprocess.run([sys.executable, "-c", MEASURED, "segment", scan, *options], check=True)
        print(f"512×512×800: Dice {dice(Volume.read(mask).array > 0, case.truth):.3f}", flush=True)


def larger_scan(case):
    from support.inputs import correction, opening_strokes

    strokes, times = opening_strokes(case), []
    for scan in (case.scan, padded(case, np.ceil(np.multiply(case.truth.shape, 10 ** (1 / 3))).astype(int)).scan):
        segmenter = Segmenter(scan)
        segmenter.warm_up()

        def again(*marks, segmenter=segmenter):
            for voxels, foreground in marks:
                segmenter.add_stroke(voxels, foreground)
            mask = segmenter.update().crop
            segmenter.undo()
            return mask

        opening = [(np.argwhere(strokes == label), label == 1) for label in (1, 2)]
        first = seconds(lambda: again(*opening), 7)  # noqa: B023
        stroke = correction(case, again(*opening).over(case.scan.box))
        segmenter.redo()
        times += [first, seconds(lambda: again(stroke), 7)]  # noqa: B023
    print(
        "first result {0:.3f} s, in ten times the voxels {2:.3f} s; correction {1:.3f} s and {3:.3f} s".format(*times)
    )


def long_history(case):
    """Times are medians over strokes 6 to 15 and 191 to 200. Memory is counted in a second run, which it slows."""
    from support.inputs import correction

    segmenter, strokes, times = Segmenter(case.scan), [], []
    segmenter.warm_up()
    for seed in range(200):
        strokes.append(correction(case, segmenter.update().mask, seed))
        times.append(seconds(lambda: (segmenter.add_stroke(*strokes[-1]), segmenter.update().crop)))
    tracemalloc.start()
    counted = Segmenter(case.scan)
    for stroke in strokes:
        counted.add_stroke(*stroke)
        counted.update()
    gc.collect()
    print(f"10th stroke {np.median(times[5:15]):.3f} s, 200th {np.median(times[-10:]):.3f} s", end="; ")
    print(f"history {tracemalloc.get_traced_memory()[0] / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    peak_memory()
    larger_scan(glioma := read_case("glioma_flair/pat0004_1"))
    long_history(glioma)
