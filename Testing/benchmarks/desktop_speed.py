"""The same strokes in desktop Slicer, which the variable SLICER names, and in plain Python."""

import tempfile
from pathlib import Path

import numpy as np
from common import DATA, read_case, seconds

# isort: split
import robot
from desktop.launch import HERE, run_script

from NUIBSSegmentLib import Segmenter

print(
    "| Case | Step | Python | Slicer's worker | Longest pause of the views | Until the preview |",
    "|---" * 6 + "|",
    sep="\n",
)
for name in ("sarcoma_mr/STS_003", "glioma_flair/pat0004_1", "aorta_cta/chest"):
    scan, truth = read_case(name)
    segmenter, rounds, in_python = Segmenter(scan), [], []
    segmenter.warm_up()
    strokes = robot.opening(truth, scan.spacing_mm, np.random.default_rng(0))
    for _ in range(6):
        rounds.append(np.vstack([np.c_[scan.to_ras(voxels), [inside] * len(voxels)] for voxels, inside in strokes]))
        for stroke in strokes:
            segmenter.add_stroke(*stroke)
        in_python.append(seconds(segmenter.update))
        strokes = [robot.correction(truth, segmenter.update().mask, scan.spacing_mm)]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/strokes.npz", *rounds)
        run_script(HERE / "timing.py", "time_strokes", DATA / "cases" / name, Path(folder))
        table = np.c_[in_python, np.load(f"{folder}/seconds.npy")]
    for step, row in (("First result", table[0]), ("Correction", np.median(table[1:], axis=0))):
        print(f"| `{name}` | {step} |", " | ".join(f"{value:.2f}" for value in row), "|", flush=True)
