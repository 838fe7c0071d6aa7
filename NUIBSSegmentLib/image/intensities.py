"""Intensities as the engine reads them."""

from __future__ import annotations

import numpy as np

AIR_HU = -1024
PADDING_BELOW_HU = -1400


def cleaned(values: np.ndarray) -> np.ndarray:
    """A float32 copy in which voxels without a measurement look like the emptiness around the patient.

    CT scanners fill the corners beyond their field of view with one value far below air's.

    >>> cleaned(np.array([-3024, -1000, 40, np.nan, np.inf]))
    array([-1024., -1000.,    40., -1024.,    40.], dtype=float32)
    """
    values = values.astype(np.float32)
    if not (finite := np.isfinite(values)).all():
        measured = values[finite] if finite.any() else np.zeros(1)
        np.nan_to_num(values, copy=False, nan=measured.min(), neginf=measured.min(), posinf=measured.max())
    if (lowest := values.min()) < PADDING_BELOW_HU:
        padding = values < PADDING_BELOW_HU
        if (values[padding] == lowest).all():
            values[padding] = AIR_HU
    return values
