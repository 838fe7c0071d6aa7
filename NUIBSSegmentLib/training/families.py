"""What goes with what in anatomy: bones have a cortex, vessels stand out, and lesions are mottled."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .shapes import Shapes

Range = tuple[float, float]


class Family(NamedTuple):
    """Plain numbers are chances. Intensities are in units of a clear contrast between soft tissues."""

    share: float
    shapes: dict[Callable[[Shapes], np.ndarray], float]
    contrast: Range
    """How much darker most other tissue is."""
    variety: Range = (0.2, 0.8)
    """How much other tissues differ among themselves."""
    most_noise: float = 0.3
    crowded: float = 0.35
    """Organs lie all around, with fat or fluid between them."""
    layers: tuple[int, ...] = (0, 0, 1, 1, 1, 2, 2, 3)
    look_alikes: tuple[int, ...] = (0, 0, 1, 1, 2, 3)
    twins: float = 0.4
    """A look-alike has the structure's own shape."""
    cores: tuple[int, ...] = (0, 0, 0, 0, 1)
    patchy: float = 0.1
    perforated: float = 0.1
    """Small vessels run through it."""
    infiltrates: float = 0
    rim: float = 0.08
    rim_intensity: Range = (-1.5, 2.5)
    soft_edge: float = 0.25
    generosity: Range = (-0.2, 0.35)
    """How far into a soft edge the label reaches beyond its middle, as a share of its width."""


ORGAN = Family(
    share=0.15,
    shapes={Shapes.organ: 0.6, Shapes.sausage: 0.25, Shapes.ovoid: 0.05, Shapes.pair: 0.05, Shapes.sheet: 0.05},
    contrast=(0, 1.1),
    crowded=0.8,
    look_alikes=(0, 1, 1, 2, 3),
    twins=0.15,
    perforated=0.3,
    rim=0.12,
    soft_edge=0.12,
)
LESION = Family(
    share=0.23,
    shapes={Shapes.lesion: 0.62, Shapes.ovoid: 0.26, Shapes.organ: 0.12},
    contrast=(0, 1.4),
    variety=(0.12, 0.6),
    most_noise=0.4,
    crowded=0.25,
    layers=(0, 0, 0, 1, 1, 2),
    look_alikes=(0, 0, 0, 1, 1, 2),
    twins=0,
    cores=(0, 0, 1, 1, 2),
    patchy=0.25,
    infiltrates=0.35,
    rim=0.1,
    soft_edge=0.45,
    generosity=(-0.25, 0.25),
)
BONE = Family(
    share=0.14,
    shapes={Shapes.arched: 0.4, Shapes.horned: 0.22, Shapes.shaft: 0.18, Shapes.sheet: 0.1, Shapes.organ: 0.1},
    contrast=(0.1, 1.2),
    variety=(0.12, 0.45),
    most_noise=0.4,
    layers=(0, 0, 1),
    look_alikes=(0, 1, 2, 2, 3),
    twins=0.7,
    rim=0.9,
    rim_intensity=(0.7, 3.5),
    soft_edge=0.05,
)
VESSEL = Family(
    share=0.15,
    shapes={Shapes.vessel: 0.72, Shapes.tree: 0.28},
    contrast=(0.7, 1.4),
    variety=(0.15, 0.55),
    crowded=0.55,
    layers=(0, 0, 1, 1, 2),
    cores=(0,),
    patchy=0.45,
    perforated=0,
    rim=0.2,
    rim_intensity=(-1.2, 0.8),
    soft_edge=0.1,
)
CAVITY = Family(
    share=0.11,
    shapes={Shapes.pair: 0.55, Shapes.horned: 0.2, Shapes.organ: 0.15, Shapes.sheet: 0.1},
    contrast=(0.7, 1.4),
    variety=(0.15, 0.5),
    most_noise=0.15,
    crowded=0.15,
    layers=(0, 1, 1, 2, 3),
    look_alikes=(0, 0, 0, 1),
    twins=0,
    soft_edge=0.55,
    generosity=(-0.15, 0.5),
)
SOFT_TISSUE = Family(
    share=0.22,
    shapes={
        Shapes.sausage: 0.42,
        Shapes.organ: 0.18,
        Shapes.vessel: 0.16,
        Shapes.sheet: 0.08,
        Shapes.horned: 0.08,
        Shapes.pair: 0.08,
    },
    contrast=(0, 1),
    variety=(0.35, 1),
    cores=(0, 0, 0, 1, 1),
)
"""Muscles, nerves, glands and the brain's nuclei."""

FAMILIES = (ORGAN, LESION, BONE, VESSEL, CAVITY, SOFT_TISSUE)
