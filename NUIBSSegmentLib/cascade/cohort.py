"""What a site's model knows of its training scans, besides its weights. It needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..image.box import Box
from ..image.crop import Crop
from ..image.intensities import cleaned
from ..image.volume import Grid, Volume

FRACTIONS = (np.arange(128) + 0.5) / 128
PROFILE_FRACTIONS = np.linspace(0.02, 0.98, 9)
UNLIKE_PROFILE = 0.45
UNLIKE_SIZE = 2
TILE_EXTENTS = 2.2
MOST_TILES_AN_AXIS = 6


class Scale(NamedTuple):
    """Takes a scan's intensities to units that are the same for any scanner's gain and offset."""

    centre: float
    spread: float

    @classmethod
    def of(cls, scan: Volume) -> Scale:
        """From the scan's tissue, leaving out its darkest voxels, which are mostly air."""
        values = _lattice(scan)
        low, high = np.quantile(values, [0.01, 0.99])
        dark, middle, bright = np.quantile(values[values >= low + 0.15 * (high - low)], [0.1, 0.5, 0.9])
        return cls(float(middle), float((bright - dark) / 2.5 or np.ptp(values) or 1))

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Intensities in these units, within ±6."""
        return np.clip((cleaned(values) - self.centre) / self.spread, -6, 6)


class Prior(NamedTuple):
    """Intensities that are typical inside the structure and outside it, in one scan's own units."""

    foreground: np.ndarray
    background: np.ndarray


class Cohort(NamedTuple):
    """A summary of the training cases, from which no scan can be told."""

    foreground: np.ndarray
    background: np.ndarray
    """Both are quantiles of standard intensities, pooled over the cases."""
    extent_mm: np.ndarray
    """The structure's typical size along S, A and R."""
    profiles: np.ndarray
    """For each case, a few quantiles of the whole scan's standard intensities."""
    fields_mm: np.ndarray
    """For each case, the scan's size."""

    @classmethod
    def of(cls, cases: Sequence[tuple[Volume, Crop]]) -> Cohort:
        """From upright scans and the structure's mask on each."""
        inside, outside, rng = [], [], np.random.default_rng(0)
        for scan, mask in cases:
            anywhere = rng.integers(scan.shape, size=(5000, 3))
            standard = Scale.of(scan).standard
            inside.append(standard(scan.array[tuple(rng.choice(mask.voxels(), 5000).T)]))
            outside.append(standard(scan.array[tuple(anywhere.T)])[~mask.at(anywhere)])
        return cls(
            np.quantile(np.concatenate(inside), FRACTIONS),
            np.quantile(np.concatenate(outside), FRACTIONS),
            np.median([mask.box.shape * scan.spacing_mm for scan, mask in cases], axis=0),
            np.array([_profile(scan) for scan, _ in cases]),
            np.array([scan.shape * scan.spacing_mm for scan, _ in cases]).round(-1) + 5,
        )

    def prior(self, scale: Scale) -> Prior:
        """The typical intensities, in the units of a scan with that scale."""
        return Prior(*(np.asarray(scale.centre + scale.spread * part, np.float32) for part in self[:2]))

    def warning(self, scan: Volume) -> str:
        """How an upright scan is plainly unlike every training case, if it is."""
        if np.abs(np.log(scan.shape * scan.spacing_mm / self.fields_mm)).max(1).min() > np.log(UNLIKE_SIZE):
            difference = "field of view is"
        elif np.abs(_profile(scan) - self.profiles).mean(1).min() > UNLIKE_PROFILE:
            difference = "intensities are"
        else:
            return ""
        return f"This scan's {difference} unlike those that the model was trained on. Check the result closely."

    def tile_shape(self, grid: Grid) -> np.ndarray:
        """In voxels: a window that holds the structure with its surroundings."""
        side_mm = TILE_EXTENTS * np.maximum(self.extent_mm, 0.6 * self.extent_mm.max())
        least = np.divide(grid.shape, (MOST_TILES_AN_AXIS + 1) / 2)
        return np.ceil(np.clip(side_mm / grid.spacing_mm, least, grid.shape)).astype(int)

    def tiles(self, grid: Grid) -> list[Box]:
        """They cover the grid, and overlap by half or more."""
        shape = self.tile_shape(grid)
        starts = [
            np.linspace(0, room, -(-2 * room // side) + 1) for room, side in zip(grid.shape - shape, shape, strict=True)
        ]
        return [Box(low, low + shape) for low in np.stack(np.meshgrid(*starts), -1).reshape(-1, 3).astype(int)]


def _lattice(scan: Volume) -> np.ndarray:
    return cleaned(scan.array[tuple(slice(None, None, max(1, side // 40)) for side in scan.shape)]).ravel()


def _profile(scan: Volume) -> np.ndarray:
    return np.quantile(Scale.of(scan).standard(_lattice(scan)), PROFILE_FRACTIONS).clip(-3, 3)
