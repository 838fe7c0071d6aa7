"""The half of `benchmarks/desktop_speed.py` that runs inside desktop Slicer."""

import time

import numpy as np
import qt
import slicer
from clinician import Clinician, button
from hand import click, spin, wait_until
from play import main


def time_strokes(case, folder):
    """Plays the rounds in `strokes.npz` twice: as a user sees them, and with the views not drawing."""
    user, rounds = Clinician(case), np.load(folder / "strokes.npz").values()
    wait_until(lambda: user.effect.controller.background.worker.device)
    drawing = [_time_round(user.logic, strokes) for strokes in rounds]
    click(button(user.editor, "AddSegmentButton"))
    user.preview()
    with slicer.util.RenderBlocker():
        np.savez(folder / "seconds.npz", drawing=drawing, still=[_time_round(user.logic, part) for part in rounds])


def _time_round(logic, strokes):
    """The seconds until the answer is there, and the longest time for which events had to wait meanwhile."""
    spin(0.5)
    for side in np.unique(strokes[:, 3]):
        logic.segmenter.add_stroke(logic.source.scan.nearest_voxels(strokes[strokes[:, 3] == side, :3]), bool(side))
    timer, ticks, finish = qt.QTimer(), [time.perf_counter()], logic.segmenter.history.finish
    timer.connect("timeout()", lambda: ticks.append(time.perf_counter()))
    logic.segmenter.history.finish = lambda *answer: (ticks.append(time.perf_counter()), timer.stop(), finish(*answer))
    timer.start(5)
    logic.on_input()
    wait_until(lambda: logic.segmenter.is_current)
    del logic.segmenter.history.finish
    return ticks[-1] - ticks[0], np.diff(ticks).max()


main(globals())
