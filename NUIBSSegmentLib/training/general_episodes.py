"""Episodes on every kind of simulated scan, for weights that are tied to no anatomy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .episode import POINTING, Episode, episode
from .simulation.anatomy_scans import anatomy_scans
from .simulation.label_maps import LabelMap
from .simulation.synthetic_scans import synthetic_scan
from .simulation.views import close_up, turned

SYNTHETIC_SCANS, SYNTHETIC_REPEATS = 6, 2
CLOSE_UP_SHARE = 0.2
IMAGES_OF_EACH_KIND = 3
"""With label maps, each round also has this many real scans and this many painted ones, each with a few structures."""


def general_episodes(label_maps: Sequence[LabelMap], rng: np.random.Generator) -> Iterator[Episode]:
    """Without end. With no label maps, all scans are synthetic and no file is read."""
    with_images = [source for source in label_maps if source.image is not None]
    without_images = [source for source in label_maps if source.image is None]
    while True:
        synthetic = [synthetic_scan(rng) for _ in range(SYNTHETIC_SCANS)]
        scans = [turned(scan, rng) for scan in synthetic * SYNTHETIC_REPEATS]
        for sources in filter(None, (with_images, without_images)):
            weights = np.array([source.weight for source in sources])
            for index in rng.choice(len(sources), IMAGES_OF_EACH_KIND, p=weights / weights.sum()):
                scans += [turned(s, rng) if rng.random() < 0.25 else s for s in anatomy_scans(sources[index], rng)]
        for index in rng.permutation(len(scans)):
            if rng.random() < CLOSE_UP_SHARE:
                yield episode(close_up(scans[index], rng), rng, openings=POINTING)
            else:
                yield episode(scans[index], rng)
