"""What training minimises."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ..cascade.network import Head
from ..cascade.window import CUBE
from ..image.separable import resample
from .episode import Sample

HEAD_SAMPLES = 2048


def trunk_loss(sample: Sample, logits: Tensor) -> Tensor:
    """Dice plus cross-entropy, which counts more on the strokes and near the latest one."""
    truth = torch.as_tensor(resample(sample.truth, CUBE), device=logits.device)
    weights = torch.as_tensor(1 + sample.features.emphasis, device=logits.device)
    probability = logits.sigmoid()
    dice = (2 * (probability * truth).sum() + 1) / (probability.sum() + truth.sum() + 1)
    return 1 - dice + cross_entropy(logits, truth, weights, reduction="sum") / (truth.sum() + 6000)


def head_loss(sample: Sample, logits: Tensor, context: Tensor, head: Head, rng: np.random.Generator) -> Tensor:
    """Cross-entropy on full-resolution samples from where the trunk is unsure."""
    doubt = logits.detach().abs().cpu().numpy()
    cells = np.argwhere(doubt <= max(4.0, doubt.min()))
    positions = (rng.choice(cells, HEAD_SAMPLES) + rng.uniform(-0.5, 1.5, (HEAD_SAMPLES, 3))) / CUBE
    samples = np.clip((positions * sample.truth.shape).astype(int), 0, np.subtract(sample.truth.shape, 1))
    coarse, voxels, context = sample.features.at(samples, logits.detach(), context)
    truth = torch.as_tensor(sample.truth[tuple(samples.T)], device=logits.device).float()
    return cross_entropy(coarse + head(voxels, context), truth)
