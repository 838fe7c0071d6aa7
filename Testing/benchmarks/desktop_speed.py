"""The same strokes in desktop Slicer, which the variable SLICER names, and in plain Python."""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import DATA, print_head, print_row, read_case, seconds

# isort: split
import robot
from desktop.launch import HERE, run_script

from NUIBSSegmentLib import Segmenter
from NUIBSSegmentLib.ui.panel import POLL_SECONDS
from NUIBSSegmentLib.worker.process import Task, Worker


def in_a_worker(scan, rounds):
    """The same rounds through the worker process, polled from plain Python."""
    worker, segmenter = Worker(), Segmenter(scan)

    def answer(job):
        worker.task = Task(scan, job)
        while not (state := worker.poll(scan)):
            time.sleep(POLL_SECONDS)
        segmenter.history.finish(job, state)

    while not worker.device:
        worker.poll(scan)
        time.sleep(POLL_SECONDS)
    for strokes in rounds:
        time.sleep(0.5)
        for side in np.unique(strokes[:, 3]):
            segmenter.add_stroke(scan.nearest_voxels(strokes[strokes[:, 3] == side, :3]), bool(side))
        segmenter.history.close_step()
        yield seconds(lambda: answer(segmenter.job()))
    worker.stop()


print_head("Case", "Step", "Python", "Python's worker", "Slicer, views still", "Slicer, views drawing", "Longest pause")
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
        table = np.c_[in_python, list(in_a_worker(scan, rounds)), measured["still"][:, 0], measured["drawing"]]
    print_row(f"`{name}`", "First result", *table[0], digits=2)
    print_row("", "Correction", *np.median(table[1:], axis=0), digits=2)
