"""The cascade as the paper prints it: Naive Bayes, the patch network, and Algorithm 1."""

from __future__ import annotations

import copy
from typing import Literal

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ...image.box import Box
from ...image.crop import Crop
from ...image.morphology import dilate, without_islands
from ...image.volume import Volume
from ...surface.surface import Surface
from ..bayes import candidates
from ..cohort import Cohort, Scale
from ..device import choose_device, fast_precision
from ..marks import Marks
from ..model_file import FilePath, open_model
from ..search import ISLAND_SHARE, Progress, to_field
from ..stages import Stages
from ..weights import filled
from .patch_network import FURTHER_BLOCKS, OFFSETS, PatchNetwork, patches_at

BATCH = 512
STROKE_SAMPLES, REPLAYED_SAMPLES = 1280, 3840
TUNING_RATE, TUNING_EPOCHS = 1e-5, 10
NEIGHBOURHOOD_VOXELS = 9


class PatchCascade:
    """Every correction tunes the trained weights afresh, as line 7 of the algorithm has it."""

    reads_strokes: Literal[False] = False
    """Its network sees only the scan, so traced planes cannot guide it."""

    def __init__(self, model: FilePath, cohort: Cohort, scale: Scale, device: str, stages: Stages) -> None:
        self.cohort, self.scale, self.device, self.stages = cohort, scale, choose_device(device), stages
        with open_model(model) as arrays:
            further_blocks = FURTHER_BLOCKS * ("blocks.1.shallow.0.weight" in arrays)
            self.network = filled(lambda: PatchNetwork(further_blocks), arrays).to(self.device)
            patches = np.asarray_chkfinite(arrays["replay/patches"], np.float32)
            self._replay = patches.reshape(REPLAYED_SAMPLES, *OFFSETS.shape[:3])
            self._replay_labels = arrays["replay/labels"].astype(bool).reshape(REPLAYED_SAMPLES)

    def rehearse(self) -> None:
        self.network(torch.as_tensor(self._replay[:2], device=self.device))

    def find(self, scan: Volume, marks: Marks, progress: Progress) -> Crop:
        voxels = candidates(scan, self.cohort.foreground, self.cohort.background, self.scale).voxels()
        box = Box.around(np.vstack([voxels, marks.inside])).grown(2) & scan.box
        field = Crop(box, np.full(box.shape, -1, np.float32))
        field.array[tuple((voxels - box.low).T)] = to_field(self.logits(self.network, scan, voxels, progress))
        kept = without_islands(marks.imposed(field), marks.inside - box.low, ISLAND_SHARE)
        tight = Crop(box, kept > 0).trimmed().box.grown(4) & box
        return Crop(tight, kept[tight.within(box)])

    def correct(
        self, scan: Volume, surface: Surface, marks: Marks, latest: Marks, progress: Progress, traced: bool
    ) -> tuple[Crop, np.ndarray]:
        painted = Crop.of_voxels(np.vstack(latest))
        box = painted.box.grown(NEIGHBOURHOOD_VOXELS // 2) & scan.box
        reach, field = dilate(painted.over(box), NEIGHBOURHOOD_VOXELS // 2), surface.sample(box.axes())
        tuned = self._tuned(scan, latest, progress)
        field[reach] = to_field(self.logits(tuned, scan, Crop(box, reach).voxels(), progress))
        return Crop(box, marks.imposed(Crop(box, field))), reach

    @torch.no_grad()
    def logits(self, network: PatchNetwork, scan: Volume, voxels: np.ndarray, progress: Progress) -> np.ndarray:
        logits = np.empty(len(voxels), np.float32)
        for start in range(0, len(voxels), BATCH):
            progress(f"Classifying, {start / len(voxels):.0%}")
            patches = torch.as_tensor(patches_at(scan, self.scale, voxels[start : start + BATCH]), device=self.device)
            with fast_precision(self.device):
                logits[start : start + BATCH] = network(patches).cpu().numpy()
        return logits

    def _tuned(self, scan: Volume, strokes: Marks, progress: Progress) -> PatchNetwork:
        rng, painted = np.random.default_rng(0), np.vstack(strokes)
        chosen = rng.integers(len(painted), size=STROKE_SAMPLES)
        patches = np.concatenate([patches_at(scan, self.scale, painted[chosen]), self._replay])
        labels = np.r_[chosen < len(strokes.inside), self._replay_labels].astype(np.float32)
        tuned = copy.deepcopy(self.network).requires_grad_(True)
        optimiser = torch.optim.SGD(tuned.parameters(), TUNING_RATE, momentum=0.9)
        for epoch in range(TUNING_EPOCHS):
            progress(f"Fine-tuning, {epoch / TUNING_EPOCHS:.0%}")
            for batch in rng.permutation(len(labels)).reshape(-1, BATCH):
                with fast_precision(self.device):
                    logits = tuned(torch.as_tensor(patches[batch], device=self.device))
                cross_entropy(logits, torch.as_tensor(labels[batch], device=self.device)).backward()
                optimiser.step()
                optimiser.zero_grad()
        return tuned
