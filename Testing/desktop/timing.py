"""The half of `benchmarks/desktop_speed.py` that runs inside desktop Slicer."""

import time

import numpy as np
import qt
from clinician import Clinician
from hand import spin, wait_until
from play import main


def time_strokes(case, folder):
    """Saves, for each of the rounds in `strokes.npz`, the seconds that the worker took and that the user waited."""
    user, rows, ticks = Clinician(case), [], []
    worker, rounds = user.effect.workbench.background.worker, np.load(folder / "strokes.npz")
    wait_until(lambda: worker.device)
    timer = qt.QTimer(interval=2)
    timer.connect("timeout()", lambda: ticks.append((time.perf_counter(), user.logic.segmenter.is_current)))
    timer.start()
    finish = (segmenter := user.logic.segmenter).finish
    answered = []
    segmenter.finish = lambda *answer: (answered.append(time.perf_counter()), finish(*answer))
    for strokes in rounds.values():
        spin(0.5)
        for side in np.unique(strokes[:, 3]):
            segmenter.add_stroke(user.logic.space.scan.nearest_voxels(strokes[strokes[:, 3] == side, :3]), bool(side))
        start, ticks[:] = time.perf_counter(), []
        wait_until(lambda: ticks and ticks[-1][1])
        computing = [start, *(at for at, is_current in ticks if not is_current), answered[-1]]
        rows.append([answered[-1] - start, np.diff(computing).max(), next(at for at, shown in ticks if shown) - start])
    timer.stop()
    np.save(folder / "seconds.npy", rows)


main(globals())
