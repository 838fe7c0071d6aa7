"""The shared stroke benchmark, with each stage off in turn. The argument is the most cases a set, or 3."""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import DATA, print_head, print_row

# isort: split
import cases
import methods
import strokes

from NUIBSSegmentLib import Segmenter, Volume
from NUIBSSegmentLib.cascade.stages import Stages

VARIANTS = {
    "Every stage": Stages(),
    "Without Naive Bayes ruling out": Stages(bayes=False),
    "Without the full-resolution pass": Stages(full_resolution=False),
    "Without fine-tuning": Stages(learning_rate=0),
    "With uniform knots": Stages(uniform_knots=True),
    "Without deformation": Stages(deformation_steps=0),
}


def measure(stages):
    """Dice and seconds for each round, as the mean of sets."""

    class Variant(methods.Product):
        def __init__(self, case):
            self.segmenter = Segmenter(Volume(case.image, case.ijk_to_ras), stages=stages)

    methods.METHODS["nuibs"] = Variant
    sets = list(cases.find(DATA / "cases", int(sys.argv[1]) if sys.argv[1:] else 3).values())
    strokes.run("nuibs", cases.read(sets[-1][0]), 0)  # loading is not timed
    return np.mean([np.mean([strokes.run("nuibs", cases.read(f), 10) for f in folders], 0) for folders in sets], 0).T


if __name__ == "__main__":
    print_head("Pipeline", "+0", "+3", "+10", "First result, s", "Correction, s")
    with ProcessPoolExecutor(2) as pool:
        for name, (dice, seconds) in zip(VARIANTS, pool.map(measure, VARIANTS.values()), strict=True):
            print_row(name, *dice[[0, 3, 10]], f"{seconds[0]:.2f}", f"{seconds[1:].mean():.2f}")
