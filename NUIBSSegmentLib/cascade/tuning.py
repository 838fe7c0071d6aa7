"""Stage 3: fine-tuning on the user's strokes (Deng and Xie, Algorithm 1, lines 5 to 7)."""

from __future__ import annotations

import copy

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from .network import Head

STROKE_SAMPLES = 256
REPLAYED_SAMPLES = 3 * STROKE_SAMPLES
STEPS = 6


def fine_tune(head: Head, features: Tensor, logits: Tensor, labels: Tensor, learning_rate: float) -> Head:
    """A copy of `head` whose late layers have learned to turn `logits` into `labels`, from cached `features`.

    It always starts from the trained weights, so the tuned model depends on the inputs alone and undo takes it back.
    """
    tuned = copy.deepcopy(head)
    late = [*tuned.mix.parameters(), *tuned.logit.parameters()]
    for _ in range(STEPS):
        with torch.enable_grad():
            for weight in late:
                weight.requires_grad_()
            gradients = torch.autograd.grad(cross_entropy(logits + tuned.decide(features), labels), late)
        length = torch.stack([gradient.norm() for gradient in gradients]).norm().clamp(min=1)
        for weight, gradient in zip(late, gradients, strict=True):
            weight.detach().sub_(gradient * (learning_rate / length))
    return tuned
