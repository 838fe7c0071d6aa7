"""The default cascade, and the choice between it and the paper's."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..image.volume import Volume
from .classifier import Classifier
from .clues import Clues, Progress
from .cohort import Scale
from .correction import correct
from .model_file import FilePath, open_model, read_cohort
from .paper.patch import PatchCascade
from .scores import Answer
from .search import Search
from .stages import Stages


class DenseCascade(Classifier):
    """The cascade around the dense network, which sees the user's inputs beside the scan."""

    reads_strokes: Literal[True] = True

    def find(self, scan: Volume, clues: Clues, progress: Progress) -> Answer:
        """The whole structure. With no inside marks and no rectangle, a site's model looks for it unaided."""
        return Search(self, scan, clues, progress).run()

    def correct(self, scan: Volume, clues: Clues, stroke: np.ndarray, side: int, progress: Progress) -> Answer:
        """The change that a stroke asks for: its `side` is 1 for inside and −1 for outside."""
        return correct(self, scan, clues, stroke, side, progress)


Cascade = DenseCascade | PatchCascade


def load_cascade(model: FilePath | None, scan: Volume, device: str, stages: Stages) -> Cascade:
    """For one upright scan, or parts of it."""
    if not model or not (cohort := read_cohort(model)):
        return DenseCascade(model, device, stages)
    with open_model(model) as arrays:
        is_patch = "replay/patches" in arrays
    if is_patch:
        return PatchCascade(model, cohort, Scale.of(scan), device, stages)
    return DenseCascade(model, device, stages, cohort, cohort.prior(Scale.of(scan)))
