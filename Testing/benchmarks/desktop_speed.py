"""The same strokes in desktop Slicer, which the variable SLICER names, and in plain Python."""

import tempfile
from pathlib import Path

import numpy as np
from common import DATA, print_head, print_row, read_case, seconds

# isort: split
import robot
from desktop.launch import HERE, run_script

from NUIBSSegmentLib import Segmenter

print_head("Case", "Step", "Python", "Slicer, views still", "Slicer, views drawing", "Longest pause")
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
        measured = np.load(f"{folder}/seconds.npz")
        table = np.c_[in_python, measured["still"][:, 0], measured["drawing"]]
    print_row(f"`{name}`", "First result", *table[0], digits=2)
    print_row("", "Correction", *np.median(table[1:], axis=0), digits=2)
