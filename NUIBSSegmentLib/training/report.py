"""An evaluation as a CSV file, and as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import csv
import io
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..files.atomic import replacing
from .evaluation import Evaluation
from .metrics import Scores

TITLES = "Dice", "Jaccard", "Hausdorff, mm", "Surface Dice", "Recall", "Fallout"
FORMULA_STARTS = tuple("=+-@\t\r")
WORST_CASES = 6
PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>NUIBSSegment evaluation</title>
<style>
body {{ font: 15px sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }}
td, th {{ padding: 0.2em 0.9em; text-align: right }} td:first-child, th:first-child {{ text-align: left }}
figure {{ display: inline-block; width: 240px; margin: 0 1em 1em 0; vertical-align: top; overflow-wrap: anywhere }}
img {{ max-width: 100% }}
</style>
<h1>NUIBSSegment evaluation</h1>
<p>{description} Corrections are single strokes by a simulated user.</p>
<h2>Mean ± standard deviation</h2>
<table>{table}</table>
<img alt="Each metric by stage: every case in grey, and the mean in blue" src="{plots}">
<h2>The worst cases before any correction</h2>
<p>The axial slice with the most error. Red is wrongly taken, blue is missed and green is right.</p>
{worst}
{problems}
</html>
"""


def summary(evaluation: Evaluation) -> list[list[str]]:
    """A header row, and each stage's mean and standard deviation."""
    with np.errstate(invalid="ignore"):  # a case with no result is infinitely far off
        means, deviations = evaluation.scores.mean(0), evaluation.scores.std(0)
    digits = 3, 3, 1, 3, 3, 5
    return [["Stage", *TITLES]] + [
        [stage, *(f"{m:.{n}f} ± {d:.{n}f}" for m, d, n in zip(mean, deviation, digits, strict=True))]
        for stage, mean, deviation in zip(evaluation.stages, means, deviations, strict=True)
    ]


def write_csv(evaluation: Evaluation, path: Path) -> None:
    """A name that a spreadsheet would take for a formula or a number gets an apostrophe, which marks it as text."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["case", "stage", *Scores._fields])
        for name, scores in zip(evaluation.names, evaluation.scores.round(6).tolist(), strict=True):
            text = f"'{name}" if name.lstrip(" ").startswith(FORMULA_STARTS) or name[0].isdigit() else name
            writer.writerows([text, stage, *row] for stage, row in zip(evaluation.stages, scores, strict=True))


def write_html(evaluation: Evaluation, description: str, problems: list[str], path: Path) -> None:
    """One page that needs no other file: the summary, the skipped cases and pictures of the worst ones."""
    header, *rows = summary(evaluation)
    dice = evaluation.scores[:, evaluation.stages.index("NU-IBS"), 0]
    worst = [
        f'<figure><img alt="" src="{_embedded(Image.fromarray(evaluation.pictures[n]))}">'
        f"<figcaption>{escape(evaluation.names[n])}: Dice {dice[n]:.3f}</figcaption></figure>"
        for n in np.argsort(dice, kind="stable")[:WORST_CASES]
    ]
    page = PAGE.format(
        description=escape(description),
        table="".join(f"<tr>{_each(tag, row)}</tr>" for tag, row in [("th", header), *(("td", row) for row in rows)]),
        plots=_embedded(_plots(evaluation)),
        worst="\n".join(worst),
        problems=f"<h2>Cases left out</h2><ul>{_each('li', problems)}</ul>" if problems else "",
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")


def _each(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _plots(evaluation: Evaluation) -> Image.Image:
    figure = Figure((11, 6), layout="constrained")
    ticks = [stage.replace("Correction ", "+").replace("Naive ", "") for stage in evaluation.stages]
    for panel, title, values in zip(figure.subplots(2, 3).flat, TITLES, evaluation.scores.T, strict=True):
        panel.plot(ticks, values, color="lightgrey", linewidth=1)
        panel.plot(ticks, values.mean(1), marker=".")
        panel.set_title(title)
        panel.tick_params("x", labelrotation=60)
    figure.savefig(file := io.BytesIO(), dpi=90)
    return Image.open(file)


def _embedded(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
