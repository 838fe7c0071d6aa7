"""One simulated sitting: the windows and strokes that the network meets, given its own earlier answers."""

from __future__ import annotations

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ..cascade.cohort import Prior
from ..cascade.features import Features
from ..cascade.marks import NO_MARKS, Marks
from ..cascade.search import to_belief, to_field
from ..cascade.window import Window, frame, frame_strokes
from ..image.box import Box
from ..image.morphology import dilate
from ..image.separable import resample
from .simulation.shapes import smooth_noise
from .simulation.synthetic_scans import LabelledScan
from .simulation.user import User


class Sample(NamedTuple):
    features: Features
    truth: np.ndarray
    """On the window's samples."""


Episode = Generator[Sample, np.ndarray, None]
"""Yields samples, and is sent the trunk's logits for each."""


def episode(scan: LabelledScan, rng: np.random.Generator, prior: Prior | None = None, unaided: bool = False) -> Episode:
    """A site's model has a `prior`, with which it can begin `unaided` by strokes."""
    image, truth, spacing_mm = scan
    user = User(truth, spacing_mm, rng)
    marks = NO_MARKS if unaided else user.open(_stands_out(scan))
    known = np.zeros(truth.shape, np.float32)

    def ask(box: Box, latest: Marks) -> Episode:
        slack = rng.uniform(0, 0.08, 3) + (rng.uniform(0, 0.7) if rng.random() < 0.15 else 0)
        window = Window(box.grown(box.shape * slack) & Box.of_shape(truth.shape))
        logits = yield Sample(Features(image, window, marks, latest, known[window.slices], prior), truth[window.slices])
        if rng.random() < 0.25:  # real scans cause errors that synthetic ones do not
            drift = rng.uniform(0.5, 3) * smooth_noise(rng, logits.shape, rng.uniform(3, 7)) + rng.uniform(-2.5, 2.5)
            logits = np.clip(logits, -8, 8) + drift
        known[window.slices] = resample(to_belief(to_field(logits)), window.shape)

    def frame_result(zoom_out: float) -> Box:
        content = Box.of_mask(known > 0) | Box.around(marks.inside)
        return frame(content, spacing_mm, truth.shape, zoom_out, roundness=rng.uniform(0.4, 0.8))

    yield from ask(Box.of_shape(truth.shape) if unaided else frame_strokes(image, marks, spacing_mm), marks)
    if unaided and not (known > 0).any():
        return
    if unaided or rng.random() < 0.45 or (truth & (known == 0)).sum() > 0.2 * truth.sum():
        for _ in range(rng.choice([1, 1, 2])):
            yield from ask(frame_result(rng.uniform(1.15, 1.8)), NO_MARKS)
    for _ in range(rng.choice([0, 0, 0, 1, 3] if prior else [0, 0, 0, 1, 1, 2, 3, 4, 9])):
        known = np.where(known > 0, np.float32(1), np.float32(-1))
        latest = user.correct(known > 0)
        if not len(stroke := np.vstack(latest)):
            return
        marks = Marks.join([marks, latest])
        box = frame_result(rng.uniform(1.1, 1.4)) | Box.around(stroke)
        if rng.random() < 0.5:
            half_side_mm = (box.shape * spacing_mm).max() * rng.uniform(0.12, 0.3)
            box = frame(Box.around(stroke).grown(half_side_mm / spacing_mm), spacing_mm, truth.shape, 1, roundness=0.7)
        yield from ask(box, latest)


def _stands_out(scan: LabelledScan) -> bool:
    """Whether most of what surrounds the structure has intensities that are rare inside it."""
    image, truth = scan.image[::2, ::2, ::2], scan.truth[::2, ::2, ::2]
    if not truth.any():
        return False
    low, high = np.quantile(image[truth], [0.1, 0.9])
    around = image[dilate(truth, 2) & ~truth]
    return bool(np.mean((around < low) | (around > high)) > 0.6)
