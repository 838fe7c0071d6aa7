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
from ..bayes import candidates
from ..clues import Clues, Progress
from ..cohort import Cohort, Scale
from ..device import choose_device, fast_precision
from ..marks import Marks
from ..model_file import ModelFile
from ..scores import ADJUST_LOGITS, Answer, to_field
from ..search import ISLAND_SHARE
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

    def __init__(self, model: ModelFile, cohort: Cohort, scale: Scale, device: str, stages: Stages) -> None:
        self.cohort, self.scale, self.device, self.stages = cohort, scale, choose_device(device), stages
        further_blocks = FURTHER_BLOCKS if "blocks.1.shallow.0.weight" in model.arrays else 0
        self.network = filled(lambda: PatchNetwork(further_blocks), model).to(self.device)
        self._replay = model.take("replay/patches", (REPLAYED_SAMPLES, *OFFSETS.shape[:3])).astype(np.float32)
        self._replay_labels = model.take("replay/labels", [REPLAYED_SAMPLES]).astype(bool)

    def rehearse(self) -> None:
        """Make one small pass, so that torch prepares its kernels."""
        self.network(torch.as_tensor(self._replay[:2], device=self.device))

    def find(self, scan: Volume, clues: Clues, progress: Progress) -> Answer:
        """The whole structure, from the network's word on each voxel that Naive Bayes lets through."""
        voxels = candidates(scan, self.cohort.foreground, self.cohort.background, self.scale).voxels()
        logits, seeds = self.logits(self.network, scan, voxels, progress), np.vstack([clues.marks.inside, clues.boxed])
        box = Box.around(np.vstack([voxels, seeds])).grown(2) & scan.box

        def answer(amount: float) -> Crop:
            field = _field_at(voxels, logits + amount * ADJUST_LOGITS, box, elsewhere=-1)
            kept = without_islands(clues.marks.imposed(field), seeds - box.low, ISLAND_SHARE)
            tight = Crop(box, kept > 0).trimmed().box.grown(4) & box
            return Crop(tight, kept[tight.within(box)])

        return answer

    def correct(self, scan: Volume, clues: Clues, stroke: np.ndarray, side: int, progress: Progress) -> Answer:
        """The stroke's neighbourhood, classified again after fine-tuning."""
        box = Box.around(stroke).grown(NEIGHBOURHOOD_VOXELS // 2) & scan.box
        voxels = Crop(box, dilate(Crop.of_voxels(stroke).over(box), NEIGHBOURHOOD_VOXELS // 2)).voxels()
        tuned = self._tuned(scan, Marks.on_side(stroke, side), progress)
        logits = self.logits(tuned, scan, voxels, progress)
        return lambda amount: _field_at(voxels, logits + amount * ADJUST_LOGITS, box, elsewhere=-side)

    @torch.no_grad()
    def logits(self, network: PatchNetwork, scan: Volume, voxels: np.ndarray, progress: Progress) -> np.ndarray:
        """The logit of each of (n, 3) voxels."""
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


def _field_at(voxels: np.ndarray, logits: np.ndarray, box: Box, elsewhere: float) -> Crop:
    field = np.full(box.shape, elsewhere, np.float32)
    field[tuple((voxels - box.low).T)] = to_field(logits)
    return Crop(box, field)
