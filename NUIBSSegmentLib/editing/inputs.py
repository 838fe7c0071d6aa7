"""The inputs that a user can give. Voxels belong to the upright view of the scan, and points are RAS."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..image.crop import Crop
from ..image.plane import Plane


@dataclass(frozen=True, eq=False)
class Stroke:
    voxels: np.ndarray
    foreground: bool


@dataclass(frozen=True, eq=False)
class Contours:
    plane: Plane
    curves: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Drag:
    start: np.ndarray
    end: np.ndarray
    radius_mm: float


@dataclass(frozen=True, eq=False)
class Start:
    mask: Crop


@dataclass(frozen=True, eq=False)
class Limit:
    mask: Crop


@dataclass(frozen=True, eq=False)
class Smooth:
    pass


@dataclass(frozen=True, eq=False)
class Automatic:
    pass


Input = Stroke | Contours | Drag | Start | Limit | Smooth | Automatic
