"""The scales on which a place can be more or less surely inside the structure."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..image.crop import Crop

LOGITS_A_UNIT = 4

Answer = Callable[[float], Crop]
"""What the network said to one input. Given an amount from −1 (less) to 1 (more), it makes a field with no new pass."""


def to_field(logits: np.ndarray) -> np.ndarray:
    """Logits as a field for the spline, which saturates at ±1."""
    return np.tanh(logits / LOGITS_A_UNIT)


def to_logits(field: np.ndarray) -> np.ndarray:
    """The inverse of `to_field`, as far as single precision holds it."""
    return LOGITS_A_UNIT * np.arctanh(np.clip(field, -0.999, 0.999))


def to_belief(field: np.ndarray) -> np.ndarray:
    """A field as the next pass's `previous`. What was unsure stays so, and can still go either way."""
    return np.clip(1.5 * field, -1, 1)
