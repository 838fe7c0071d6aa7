"""Scores each stage of the cascade, and each round of correction by the simulated user, on labelled cases."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..cascade.bayes import candidates
from ..cascade.cascades import load_cascade
from ..cascade.clues import Clues
from ..cascade.cohort import Scale
from ..cascade.marks import NO_MARKS
from ..cascade.stages import Stages
from ..image.crop import Crop
from ..image.intensities import cleaned
from ..segmenter import Segmenter
from .cases import Case
from .metrics import Scores, scores_of
from .process_group import ProcessGroup
from .simulation import scribbles
from .simulation.user import User

PICTURE_PIXELS = 240
EXTRA, MISSED, RIGHT = (255, 70, 60), (60, 130, 255), (70, 220, 90)


class Evaluation(NamedTuple):
    """The scores of all cases, after each stage and each correction."""

    names: list[str]
    stages: list[str]
    scores: np.ndarray
    """(case, stage, metric), with the metrics of `Scores`."""
    pictures: np.ndarray
    """For each case, the slice with the most error in the result before any correction."""


def evaluate(
    cases: Sequence[Case], models: Sequence[Path | None], rounds: int, strokes: bool, group: ProcessGroup
) -> Evaluation:
    """Each case with its own model. The group shares the cases out, and every process gets the whole evaluation.

    :param strokes: whether the user opens with strokes even for a model that needs none.
    """
    stages = ["Naive Bayes", "CNN", "NU-IBS", *(f"Correction {n + 1}" for n in range(rounds))]
    scores = np.zeros((len(cases), len(stages), len(Scores._fields)))
    pictures = np.zeros((len(cases), PICTURE_PIXELS, PICTURE_PIXELS, 3), np.uint8)
    for n in tqdm(
        range(group.rank, len(cases), group.size), "Evaluating", leave=False, disable=not group.leads or None
    ):
        masks = _masks(cases[n], models[n], strokes, str(group.device))
        for stage, mask in zip(range(len(stages)), masks, strict=False):
            scores[n, stage] = scores_of(mask, cases[n].truth, cases[n].scan)
            if stages[stage] == "NU-IBS":
                pictures[n] = _picture(cases[n], mask)
    return Evaluation([case.name for case in cases], stages, group.sum(scores), group.sum(pictures))


def _masks(case: Case, model: Path | None, strokes: bool, device: str) -> Iterator[Crop]:
    """After each stage, and then after one correction after another."""
    name, scan, truth = case
    cascade, scale = load_cascade(model, scan, device, Stages()), Scale.of(scan)
    user = User(truth.over(scan.box), scan.spacing_mm, np.random.default_rng(zlib.crc32(ascii(name).encode())))
    user.inside_pen, user.outside_pen, user.oblique, user.traces, user.sloppy = (
        scribbles.spine,
        scribbles.loop,
        False,
        False,
        False,
    )
    marks = user.open_on_three_slices() if strokes or not cascade.cohort else NO_MARKS
    if cascade.cohort:
        yield candidates(scan, cascade.cohort.foreground, cascade.cohort.background, scale)
    else:
        inside, outside = (scale.standard(np.r_[scan.array[tuple(voxels.T)], scale.centre]) for voxels in marks)
        yield candidates(scan, inside, outside, scale)
    box, field = cascade.find(scan, Clues(marks), lambda stage: None)(0)
    yield Crop(box, field > 0).trimmed()
    segmenter = Segmenter(scan, model, device)
    while True:
        for voxels, foreground in zip(marks, (True, False), strict=True):
            if len(voxels):
                segmenter.add_stroke(voxels, foreground)
        yield (result := segmenter.update()).crop
        marks = user.correct(result.mask)


def _picture(case: Case, mask: Crop) -> np.ndarray:
    _, scan, truth = case
    box = mask.box | truth.box
    sides_mm = box.shape * scan.spacing_mm
    box = box.grown((1.2 * sides_mm[1:].max() - sides_mm) / 2 / scan.spacing_mm * [0, 1, 1])
    found, true = mask.over(box), truth.over(box)
    worst = np.count_nonzero(found != true, axis=(1, 2)).argmax()
    values = cleaned(Crop(scan.box, scan.array).over(box, scan.array[0, 0, 0])[worst])
    colours = np.interp(values, np.quantile(values, [0.01, 0.995]), [0, 255])[..., None].repeat(3, -1)
    for region, colour, opacity in (
        (found & ~true, EXTRA, 0.6),
        (true & ~found, MISSED, 0.6),
        (found & true, RIGHT, 0.2),
    ):
        colours[region[worst]] += opacity * (colour - colours[region[worst]])
    radiological = Image.fromarray(colours[::-1, ::-1].astype(np.uint8))
    return np.asarray(radiological.resize((PICTURE_PIXELS, PICTURE_PIXELS), Image.Resampling.NEAREST))
