"""Episodes on every kind of simulated scan, for weights that are tied to no anatomy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .episode import Episode, episode
from .simulation.anatomy_scans import anatomy_scans
from .simulation.label_maps import LabelMap
from .simulation.synthetic_scans import LabelledScan, synthetic_scan

SYNTHETIC_SCANS, SYNTHETIC_REPEATS = 6, 2
IMAGES_OF_EACH_KIND = 3
"""With label maps, each round also has this many real scans and this many painted ones, each with a few structures."""


def general_episodes(label_maps: Sequence[LabelMap], rng: np.random.Generator) -> Iterator[Episode]:
    """Without end. With no label maps, all scans are synthetic and no file is read."""
    with_images = [source for source in label_maps if source.image is not None]
    without_images = [source for source in label_maps if source.image is None]
    while True:
        synthetic = [synthetic_scan(rng) for _ in range(SYNTHETIC_SCANS)]
        scans = [_turned(scan, rng) for scan in synthetic * SYNTHETIC_REPEATS]
        for sources in filter(None, (with_images, without_images)):
            weights = np.array([source.weight for source in sources])
            for index in rng.choice(len(sources), IMAGES_OF_EACH_KIND, p=weights / weights.sum()):
                scans += [_turned(s, rng) if rng.random() < 0.25 else s for s in anatomy_scans(sources[index], rng)]
        for index in rng.permutation(len(scans)):
            yield episode(scans[index], rng)


def _turned(scan: LabelledScan, rng: np.random.Generator) -> LabelledScan:
    """With its axes in any order and direction."""
    order, flips = rng.permutation(3), tuple(np.flatnonzero(rng.random(3) < 0.5).tolist())
    image, truth = (np.flip(array.transpose(order), flips).copy() for array in (scan.image, scan.truth))
    return LabelledScan(image, truth, scan.spacing_mm[order])
