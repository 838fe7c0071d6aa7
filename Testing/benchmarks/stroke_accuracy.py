"""Runs the shared stroke benchmark on all three methods, checks each correction's reach, and plots the means."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from common import DATA

# isort: split
import methods
import strokes
from support.measures import count_strays

LABELS = {"nuibs": "NUIBSSegment", "grow": "Grow from seeds", "tuned": "Grow from seeds, tuned"}
updates, obeyed, strays = [], [], []
scores = {method: {} for method in LABELS}


class Watched(methods.Product):
    def update(self, painted):
        updates.append((painted, mask := super().update(painted)))
        return mask


def recorded(method, case, corrections, single, run=strokes.run):
    updates.clear()
    rows = run(method, case, corrections, single)
    if corrections:
        scores[method].setdefault(case.folder.parent, []).append(rows[:, 0])
        obeyed.extend(np.mean(mask[tuple(s.voxels.T)] == s.foreground) for painted, mask in updates for s in painted)
        for (_, before), (painted, after) in zip(updates, updates[1:], strict=False):
            strays.extend(count_strays(before, after, stroke.voxels, case.spacing) for stroke in painted)
    return rows


methods.METHODS["nuibs"], strokes.run = Watched, recorded
sys.argv[1:1] = [str(DATA / "cases"), "--methods", *LABELS]
strokes.main()
print(f"The least obeyed stroke has {min(obeyed):.1%} of its voxels on its side.")
print(f"{np.count_nonzero(strays)} of {len(strays)} corrections changed something out of reach.")

figure, panel = plt.subplots(figsize=(6, 3.6), layout="constrained")
for method, label in LABELS.items():
    panel.plot(np.mean([np.mean(runs, 0) for runs in scores[method].values()], 0), marker="o", label=label)
panel.set(xlabel="Corrective strokes after the opening", ylabel="Dice, mean of sets")
panel.grid(alpha=0.3)
panel.legend(loc="lower right")
figure.savefig("dice.png", dpi=100)
