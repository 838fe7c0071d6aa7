"""What training minimises."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ..cascade.features import Features
from ..cascade.network import Head
from ..cascade.resampling import resampled
from ..cascade.window import CUBE
from ..image.morphology import dilate, parts_at

HEAD_SAMPLES = 2048


def trunk_loss(features: Features, truth: Tensor, logits: Tensor) -> Tensor:
    """Dice plus cross-entropy, which counts more on the strokes and near the latest one.

    :param truth: on the window's samples.
    """
    truth, probability = resampled(truth, CUBE), logits.sigmoid()
    dice = (2 * (probability * truth).sum() + 1) / (probability.sum() + truth.sum() + 1)
    loss = 1 - dice + cross_entropy(logits, truth, 1 + features.emphasis, reduction="sum") / (truth.sum() + 6000)
    return loss + 0.3 * _change_loss(features, truth, probability)


def _change_loss(features: Features, truth: Tensor, probability: Tensor) -> Tensor | float:
    """For a correction: one minus the Dice of what changes, against the error that the stroke points at.

    Mending another error costs nothing and gains nothing. Any other change in the stroke's direction costs.
    """
    fresh = features.fresh.cpu().numpy()
    direction = float(np.sign(fresh.max()) + np.sign(fresh.min()))
    if not direction or not features.previous.any():
        return 0
    before = (features.previous + 1) / 2
    errors, changes = ((direction * (after - before)).relu() for after in (truth, probability))
    meant = parts_at(errors.cpu().numpy() > 0.3, np.argwhere(np.abs(fresh) > 0.5))
    near = torch.as_tensor(dilate(meant, 1), device=truth.device)
    mended = torch.minimum(errors, changes)
    return 1 - (2 * (mended * near).sum() + 20) / ((errors * near).sum() + (changes - mended * ~near).sum() + 20)


def head_loss(
    features: Features, truth: Tensor, logits: Tensor, context: Tensor, head: Head, rng: np.random.Generator
) -> Tensor:
    """Cross-entropy on full-resolution samples from where the trunk is unsure."""
    doubt = logits.detach().abs().cpu().numpy()
    cells = np.argwhere(doubt <= max(4.0, doubt.min()))
    positions = (rng.choice(cells, HEAD_SAMPLES) + rng.uniform(-0.5, 1.5, (HEAD_SAMPLES, 3))) / CUBE
    indices = np.clip((positions * truth.shape).astype(int), 0, np.subtract(truth.shape, 1))
    samples = torch.as_tensor(indices, device=truth.device)
    coarse, voxels, context = features.at(samples, logits.detach(), context)
    return cross_entropy(coarse + head(voxels, context), truth[tuple(samples.T)])
