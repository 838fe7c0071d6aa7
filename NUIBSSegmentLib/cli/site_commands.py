"""What `nuibs train` and `nuibs evaluate` do. Under `torchrun` every process runs them, and the first one speaks."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..cascade.model_file import read_cohort
from ..errors import InputError
from ..files.atomic import check_writable
from ..segmenter import Segmenter
from ..training import evaluation, report, site
from ..training.cases import Case, read_cases
from ..training.metrics import scores_of
from ..training.process_group import ProcessGroup
from .outputs import make_folder

HELD_BACK_PARTS = 5
RESERVED_SHARE = 0.03
"""Of the budget, for setting the training up and for the validation."""


def train(cases: Path, output: Path, label: list[str], device: str, **options: Any) -> None:
    """Train on most of the cases, and score the model on the rest. `options` are those of `site.Plan`."""
    started, group, plan = time.monotonic(), ProcessGroup(device), site.Plan(**options)
    check_writable(output)
    if output.exists():
        read_cohort(output)  # only a model may be replaced
    with _usable(cases, label, group, least=2) as (usable, _):
        training, held = site.split(usable, HELD_BACK_PARTS)
        _say(group, f"Training on {len(training)} cases, and holding back {len(held)}.")
        checkpoint = site.checkpoint_for(training, plan, output)
        spent_s = time.monotonic() - started + RESERVED_SHARE * 60 * plan.minutes
        site.train(training, plan, checkpoint, output if group.leads else None, group, spent_s)
        _remove_checkpoints([checkpoint], group)
        if group.leads:
            results = [Segmenter(case.scan, output, str(group.device)).update() for case in held]
            dice = [scores_of(r.crop, case.truth, case.scan).dice for r, case in zip(results, held, strict=True)]
            print(f"{output}: Dice {np.mean(dice):.3f} with no strokes on the held-back cases,", end=" ")
            print(f"{min(dice):.3f} at worst, in {(time.monotonic() - started) / 60:.1f} minutes")


def evaluate(
    cases: Path,
    output: Path,
    label: list[str],
    model: Path | None,
    folds: int | None,
    rounds: int,
    strokes: bool,
    device: str,
    **options: Any,
) -> None:
    """Score one model, or one for each fold, and write the table and the report."""
    group, plan = ProcessGroup(device), site.Plan(**options)
    if folds is not None and folds < 2 or rounds < 0:
        raise InputError("--folds must be 2 or more, and --rounds 0 or more.")
    is_unaided = bool(folds or model and read_cohort(model)) and not strokes
    make_folder(output)
    check_writable(page := output / "report.html")
    with _usable(cases, label, group, folds or 1) as (usable, problems), tempfile.TemporaryDirectory() as scratch:
        models, checkpoints = {case.name: model for case in usable}, []
        for fold in range(folds or 0):
            training, held = site.split(usable, folds or 0, fold)
            checkpoints.append(site.checkpoint_for(training, plan, output / "fold"))
            site.train(training, plan, checkpoints[-1], trained := Path(scratch, f"{fold}.npz"), group)
            models |= {case.name: trained for case in held}
        scored = evaluation.evaluate(usable, list(models.values()), rounds, strokes, group)
    if group.leads:
        trained_by = f"{plan.network} network, {folds} folds" if folds else model and model.name
        opening = "no strokes" if is_unaided else "a stroke inside and a loop outside on three slices"
        description = f"{len(usable)} cases. Model: {trained_by or 'bundled'}. The first result has {opening}."
        report.write_csv(scored, output / "scores.csv")
        report.write_html(scored, description, problems, page)
        print(*("".join(f"{cell:20}" for cell in row).rstrip() for row in report.summary(scored)), sep="\n")
        print(f"See {page}.")
    _remove_checkpoints(checkpoints, group)


def _remove_checkpoints(checkpoints: list[Path], group: ProcessGroup) -> None:
    """Each machine has written its own, unless they share the folder."""
    if group.leads_machine:
        for checkpoint in checkpoints:
            checkpoint.unlink(missing_ok=True)


@contextmanager
def _usable(folder: Path, labels: list[str], group: ProcessGroup, least: int) -> Iterator[tuple[list[Case], list[str]]]:
    with read_cases(folder, labels, quiet=not group.leads) as (cases, problems):
        for problem in problems:
            _say(group, f"Left out {problem}")
        if len(cases) < least:
            raise InputError(f"{folder} has {len(cases)} usable cases, and this needs at least {least}.")
        yield cases, problems


def _say(group: ProcessGroup, line: str) -> None:
    if group.leads:
        print(line, flush=True)
