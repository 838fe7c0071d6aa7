"""Draws the worst first result in each set whose licence allows pictures, on the slices through its thickest error."""

import matplotlib.pyplot as plt
import numpy as np
from common import DATA, ROOT

# isort: split
import cases
import robot
from methods import Product

SETS = "ventricles_mr_fetal", "sarcoma_mr", "sarcoma_ct"
OPENINGS = {
    "six strokes": lambda case: robot.opening(case.truth, case.spacing, np.random.default_rng(0)),
    "one stroke": lambda case: [robot.single(case.truth, case.spacing)],
}

figure, panels = plt.subplots(len(OPENINGS), len(SETS), figsize=(9, 6), layout="constrained")
for row, (title, opening) in zip(panels, OPENINGS.items(), strict=True):
    for panel, name in zip(row, SETS, strict=True):
        results = [(case, Product(case).update(opening(case))) for case in map(cases.read, cases.find(DATA)[name])]
        case, mask = min(results, key=lambda result: cases.dice(result[1], result[0].truth))
        index = robot._deepest(mask != case.truth, case.spacing)[0][1]
        low, high = np.quantile(case.image[mask | case.truth], [0.05, 0.95])
        window = {"vmin": low - 1.5 * (high - low), "vmax": high + 1.5 * (high - low)}
        panel.imshow(case.image[:, index], "gray", aspect=case.spacing[0] / case.spacing[2], origin="lower", **window)
        for voxels, colour in ((case.truth, "lime"), (mask, "red")):
            panel.contour(voxels[:, index], [0.5], colors=colour, linewidths=1)
        panel.set_title(f"{name}/{case.folder.name}\n{title}: Dice {cases.dice(mask, case.truth):.2f}", fontsize=10)
        panel.axis("off")
figure.savefig(ROOT / "docs/images/failures.png", dpi=90)
