"""Episodes from a site's cases: tiles of its scans, each moved and shaded a little."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from ..cascade.cohort import Cohort, Scale
from ..image.box import Box
from ..image.intensities import cleaned
from .cases import Case
from .episode import OPENINGS, UNAIDED, Episode, episode
from .general_episodes import general_episodes
from .simulation.shapes import smooth_noise
from .simulation.synthetic_scans import LabelledScan

MOST_VOXELS_A_SIDE = 88
UNAIDED_SHARE = 0.55
ELSEWHERE_SHARE = 0.25
"""Of the tiles, in scans that need several. Half of them come from where the network has seen what is not there."""
SYNTHETIC_SHARE = 0.1
"""So that a few cases do not make the network forget how strokes work."""


class SiteEpisodes:
    """An endless stream of them, which comes back to the tiles where the network has erred."""

    def __init__(self, cases: Sequence[Case], cohort: Cohort, rng: np.random.Generator) -> None:
        self._cases, self._cohort, self._rng = [(case, Scale.of(case.scan)) for case in cases], cohort, rng
        self._hard: deque[tuple[int, Box]] = deque(maxlen=200)

    def __iter__(self) -> Iterator[Episode]:
        rng, synthetic = self._rng, general_episodes([], self._rng)
        while True:
            number = int(rng.integers(len(self._cases)))
            scan, truth = self._cases[number][0][1:]
            tiles = self._cohort.tiles(scan)
            if rng.random() < SYNTHETIC_SHARE:
                yield next(synthetic)
            elif len(tiles) > 1 and rng.random() < ELSEWHERE_SHARE:
                anywhere = number, tiles[rng.integers(len(tiles))]
                is_hard = self._hard and rng.random() < 0.5
                yield self._elsewhere(*(self._hard[rng.integers(len(self._hard))] if is_hard else anywhere))
            else:
                shape = np.clip(1.3 * truth.box.shape, tiles[0].shape, scan.shape).astype(int)
                low = truth.box.low - (shape - truth.box.shape) * rng.uniform(0.1, 0.9, 3)
                low = np.clip(low.astype(int), 0, scan.shape - shape)
                yield self._episode(number, Box(low, low + shape), rng.random() < UNAIDED_SHARE)

    def _episode(self, number: int, tile: Box, unaided: bool) -> Episode:
        scan = self._moved_tile(*self._cases[number], tile)
        openings = UNAIDED if unaided or not scan.truth.any() else OPENINGS
        return episode(scan, self._rng, self._cohort.prior(Scale(0, 1)), openings)

    def _elsewhere(self, number: int, tile: Box) -> Episode:
        sample = next(self._episode(number, tile, unaided=True))
        logits = yield sample
        if np.mean(logits > 0) > 2 * sample.truth.mean() + 1e-3:
            self._hard.append((number, tile))

    def _moved_tile(self, case: Case, scale: Scale, tile: Box) -> LabelledScan:
        """In units of the scan's `Scale`. Left and right may swap."""
        rng, (_, scan, truth) = self._rng, case
        shape = np.minimum(tile.shape, MOST_VOXELS_A_SIDE)
        source = tile.grown(tile.shape / 6) & scan.box
        every = tuple(slice(None, None, step) for step in tile.shape // shape)
        image = (cleaned(scan.array[source.slices][every]) - scale.centre) / scale.spread
        both = torch.as_tensor(np.stack([image, truth.over(source)[every]]), dtype=torch.float32)

        turn = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix() * np.exp(rng.normal(0, 0.07, 3))
        turn[:, 2] *= rng.choice([-1, 1])
        linear = turn * (tile.shape * scan.spacing_mm) / (source.shape * scan.spacing_mm)[:, None]
        shift = (tile.low + tile.high - source.low - source.high + tile.shape * rng.normal(0, 0.05, 3)) / source.shape
        matrix = torch.as_tensor(np.c_[linear[::-1, ::-1], shift[::-1]][None], dtype=torch.float32)
        positions = functional.affine_grid(matrix, [1, 2, *shape.tolist()], align_corners=False)
        moved = functional.grid_sample(both[None], positions, padding_mode="border", align_corners=False)
        image, inside = moved[0].numpy()

        image *= np.exp(rng.normal(0, 0.12) + rng.uniform(0, 0.1) * smooth_noise(rng, image.shape, 2))
        image += rng.normal(0, 0.12) + rng.uniform(0, 0.12) * smooth_noise(rng, image.shape, 2)
        image += rng.uniform(0, 0.1) * rng.standard_normal(image.shape, np.float32)
        return LabelledScan(image, inside > 0.5, scan.spacing_mm * tile.shape / shape)
