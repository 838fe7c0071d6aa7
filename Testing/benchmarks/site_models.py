"""Sites' models on cases that they have not seen: unaided, with the usual strokes, and beside the paper's network.

    python Testing/benchmarks/site_models.py FOLDER

Models are kept in FOLDER, and trained only if they are not there.
"""

import sys
from pathlib import Path

import numpy as np
from common import DATA, seconds

from NUIBSSegmentLib import Segmenter, Volume
from NUIBSSegmentLib.cascade.cascades import load_cascade
from NUIBSSegmentLib.cascade.features import Look
from NUIBSSegmentLib.cascade.marks import NO_MARKS
from NUIBSSegmentLib.cascade.stages import Stages
from NUIBSSegmentLib.cascade.window import Window
from NUIBSSegmentLib.cli.site_commands import HELD_BACK_PARTS
from NUIBSSegmentLib.training import site
from NUIBSSegmentLib.training.cases import read_cases
from NUIBSSegmentLib.training.metrics import scores_of
from NUIBSSegmentLib.training.process_group import ProcessGroup

FOLD_MINUTES, HIPPOCAMPUS_MINUTES = 4, 6


def trained(cases, plan, parts, part, path):
    """The model for each case that is held back."""
    training, held = site.split(cases, parts, part)
    if not path.exists():
        site.train(training, plan, checkpoint := site.checkpoint_for(training, plan, path), path, ProcessGroup())
        checkpoint.unlink()
    return {case.name: path for case in held}


def glioma_models(cases, folder):
    folds = (trained(cases, site.Plan(FOLD_MINUTES), 3, fold, folder / f"glioma-{fold}.npz") for fold in range(3))
    return {name: path for fold in folds for name, path in fold.items()}


def unaided(cases, models):
    held = [case for case in cases if case.name in models]
    dice = [scores_of(Segmenter(c.scan, models[c.name]).update().crop, c.truth, c.scan).dice for c in held]
    return f"Dice {np.mean(dice):.3f} with no strokes, {min(dice):.3f} at worst, on {len(dice)} cases"


def with_strokes(name, models):
    """By the acceptance benchmark's robot."""
    import cases
    import methods
    import strokes

    class Site(methods.Product):
        def __init__(self, case):
            self.segmenter = Segmenter(Volume(case.image, case.ijk_to_ras), models[case.folder.name])

    methods.METHODS["site"] = Site
    for method in ("nuibs", "site"):
        runs = np.array([strokes.run(method, cases.read(DATA / "cases" / name / case), 10) for case in models])
        print(f"  {method:6}{strokes.summary([runs])}", flush=True)


def voxels_a_second(scan, dense_model, patch_model):
    dense, patch = (load_cascade(model, scan, "auto", Stages()) for model in (dense_model, patch_model))
    window, voxels = Window(scan.box), scan.box.voxels().reshape(-1, 3)
    dense.rehearse()
    patch.rehearse()

    def classify():
        dense.classify(Look(scan, window, NO_MARKS, NO_MARKS, np.zeros(window.shape)), True)

    sample = voxels[:: len(voxels) // 10_000]
    by_patches = len(sample) / seconds(lambda: patch.logits(patch.network, scan, sample, lambda stage: None))
    return window.shape.prod() / seconds(classify, 5), by_patches


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with read_cases(DATA / "cases/hippocampus_mr", []) as (cases, _):
        for network in ("dense", "patch"):
            plan = site.Plan(HIPPOCAMPUS_MINUTES, network)
            models = trained(cases, plan, HELD_BACK_PARTS, 0, folder / f"hippocampus-{network}.npz")
            print(f"hippocampus_mr, {network}: {unaided(cases, models)}", flush=True)
            if network == "dense":
                with_strokes("hippocampus_mr", models)
        speeds = voxels_a_second(cases[0].scan, *(folder / f"hippocampus-{n}.npz" for n in ("dense", "patch")))
        print("voxels a second on one case: dense {:,.0f}, patch {:,.0f}".format(*speeds))
    with read_cases(DATA / "cases/glioma_flair", []) as (cases, _):
        print(f"glioma_flair, three folds: {unaided(cases, models := glioma_models(cases, folder))}", flush=True)
        with_strokes("glioma_flair", models)
        speeds = voxels_a_second(cases[0].scan, folder / "glioma-0.npz", folder / "hippocampus-patch.npz")
        print("voxels a second on one case: dense {:,.0f}, patch {:,.0f}".format(*speeds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
