"""The default cascade, and the choice between it and the paper's."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..image.crop import Crop
from ..image.volume import Volume
from ..surface.surface import Surface
from .classifier import Classifier
from .cohort import Scale
from .correction import correct
from .marks import Marks
from .model_file import FilePath, open_model, read_cohort
from .paper.patch import PatchCascade
from .search import Progress, Search
from .stages import Stages


class DenseCascade(Classifier):
    reads_strokes: Literal[True] = True

    def find(self, scan: Volume, marks: Marks, progress: Progress) -> Crop:
        """The whole structure's field. With no inside marks, a site's model looks for it unaided."""
        return Search(self, scan, marks, progress).run()

    def correct(
        self, scan: Volume, surface: Surface, marks: Marks, latest: Marks, progress: Progress, traced: bool
    ) -> tuple[Crop, np.ndarray]:
        return correct(self, scan, surface, marks, latest, progress, traced)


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
