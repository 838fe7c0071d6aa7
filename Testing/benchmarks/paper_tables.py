"""Repeats the form of Tables 4 to 8 of Deng and Xie on public data.

    python Testing/benchmarks/paper_tables.py FOLDER

The three folds' models are kept in FOLDER, and trained only if they are not there.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from common import DATA, read_case, seconds, stretched
from site_models import glioma_models

from NUIBSSegmentLib import Surface, Volume
from NUIBSSegmentLib.image.crop import Crop
from NUIBSSegmentLib.image.separable import contract
from NUIBSSegmentLib.surface.basis import GridBasis, RidgeSolver
from NUIBSSegmentLib.surface.deform import deform
from NUIBSSegmentLib.surface.fit import MARGIN_VOXELS, fit_field, padded, signed_distance
from NUIBSSegmentLib.training.cases import read_cases
from NUIBSSegmentLib.training.evaluation import evaluate
from NUIBSSegmentLib.training.metrics import Scores, scores_of
from NUIBSSegmentLib.training.process_group import ProcessGroup

CONTROL_POINTS, ROUNDS, DEFORMATION_STEPS = 30, 5, 20
AORTA_SHAPE = 200, 256, 256


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def gaussian_rbf(volume):
    """Least squares with Gaussians on a lattice, which are a product of one for each axis."""
    box, inside = padded(Crop.of_mask(volume.array), volume, MARGIN_VOXELS)
    projections = []
    for side in inside.shape:
        centres, gap = np.linspace(0, side - 1, min(CONTROL_POINTS, side), retstep=True)
        basis = np.exp(-(((np.arange(side)[:, None] - centres) / gap) ** 2) / 2)
        projections.append(basis @ np.linalg.pinv(basis))
    return Crop(box, contract(signed_distance(inside, np.ones(3)), projections) > 0).trimmed()


def table_4():
    print("Table 4: method, Dice, Jaccard, Hausdorff in voxels")
    shapes = [Volume(Volume.read(path).array > 0, np.eye(4)) for path in sorted((DATA / "shapes").glob("*.nii.gz"))]
    for name, fit in (
        ("Gaussian RBF", gaussian_rbf),
        ("Uniform B-splines", lambda shape: Surface.fit(shape, CONTROL_POINTS, uniform=True).crop_on(shape)),
        ("NU-IBS", lambda shape: Surface.fit(shape, CONTROL_POINTS).crop_on(shape)),
    ):
        scores = np.array([scores_of(fit(shape), Crop.of_mask(shape.array), shape)[:3] for shape in shapes])
        row(name, *(f"{mean:.4f} ± {spread:.4f}" for mean, spread in zip(scores.mean(0), scores.std(0), strict=True)))


def tables_5_and_8(folder):
    with read_cases(DATA / "cases/glioma_flair", []) as (cases, _):
        models = glioma_models(cases, folder)
        scored = evaluate(cases, [models[case.name] for case in cases], ROUNDS, False, ProcessGroup())
    folds = np.array([models[name].name for name in scored.names])
    groups = [*(scored.scores[folds == fold] for fold in np.unique(folds)), scored.scores]
    print("Table 5: stage, then true and false positives in per cent for each fold and on average")
    for number, stage in enumerate(scored.stages):
        means = [Scores(*group[:, number].mean(0)) for group in groups]
        row(stage, *(f"{100 * mean.recall:.2f} / {100 * mean.fallout:.2f}" for mean in means))
    print("Table 8: Dice in per cent")
    for number in (2, -1):
        dice = 100 * scored.scores[:, number, 0]
        row(scored.stages[number], f"{dice.mean():.2f} ± {dice.std():.2f}")


def tables_6_and_7():
    volume = Volume(stretched(read_case("aorta_cta/chest").truth, AORTA_SHAPE), np.eye(4))

    def distance(rate):
        return signed_distance(volume.array, volume.spacing_mm, band_mm=2 * rate)[::rate, ::rate, ::rate]

    def samples(rate):
        return [axis[::rate] for axis in volume.box.axes()]

    def deformed(surface, rate, steps):
        scores = np.where(volume.array[::rate, ::rate, ::rate], np.float32(1), np.float32(-1))
        return deform(surface, samples(rate), scores, steps)

    print("Table 6: splines, rate, method, Dice, Jaccard, Hausdorff in voxels, recall, fallout")
    fields, truth = {rate: distance(rate) for rate in (6, 3)}, Crop.of_mask(volume.array)
    for splines, rate, uniform in itertools.product((23, 28), (6, 3), (True, False)):
        surface = fit_field(volume, samples(rate), fields[rate], np.full(3, splines), uniform)
        scores = scores_of(deformed(surface, rate, DEFORMATION_STEPS).crop_on(volume), truth, volume)
        row(splines, rate, "IBS" if uniform else "NU-IBS", *(f"{value:.4f}" for value in (*scores[:3], *scores[4:])))

    def timings(splines):
        surface = fit_field(volume, samples(6), fields[6], np.full(3, splines))
        basis = GridBasis(surface.knots, samples(6))
        actions = (
            lambda: distance(6),
            lambda: GridBasis(surface.knots, samples(6)),
            lambda: RidgeSolver(basis),
            lambda: deformed(surface, 6, 1),
            lambda: surface.to_mask(volume),
        )
        error = np.abs(surface.sample(samples(6)) - fields[6]).mean()
        return *(f"{seconds(action, 3):.4f}" for action in actions), f"{error:.3f}"

    print("Table 7: splines; seconds for distance, basis, decomposition, one step and the mask; mean error")
    for splines in (23, 28):
        row(splines, *timings(splines))


if __name__ == "__main__":
    (models_folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    table_4()
    tables_6_and_7()
    tables_5_and_8(models_folder)
