"""Ways to scribble on one slice. Each takes a 2D boolean region and returns the painted pixels."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, spatial
from skimage import draw, graph

from .shapes import log_uniform, smooth_noise


class Hand:
    """One person's habits, which hold from stroke to stroke."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.radius = float(rng.choice([0, 0, 1, 1, 1, 1, 1.5, 2, 3]))
        self.caution = rng.uniform(0.15, 0.65)
        """Inside strokes keep this share of the region's depth from its border."""
        self.berth = rng.uniform(0.12, 0.75)
        """Loops keep this share of its radius from it."""
        self.skips_bays = rng.random() < 0.6
        self.breaks_loops = rng.random() < 0.35
        self._unsteadiness = rng.uniform(0.03, 0.4)

    def varied(self, habit: float) -> float:
        return habit * self.rng.uniform(1 - self._unsteadiness, 1 + self._unsteadiness)


def _depth(region: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]


def _pick(region: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.choice(np.argwhere(region), count)


def _brush(shape: tuple[int, ...], pixels: np.ndarray, radius: float) -> np.ndarray:
    painted = np.zeros(shape, bool)
    painted[tuple(np.clip(pixels, 0, np.subtract(shape, 1)).T)] = True
    return painted if radius < 1 else ndimage.distance_transform_edt(~painted) <= radius


def _join(points: np.ndarray) -> np.ndarray:
    points = np.rint(points).astype(int)
    return np.vstack([np.transpose(draw.line(*a, *b)) for a, b in zip(points, points[1:], strict=False)])


def _core(region: np.ndarray, hand: Hand) -> tuple[np.ndarray, np.ndarray]:
    """The depth of each pixel, and the pixels that keep the hand's safety margin from the border."""
    depth = _depth(region)
    return depth, depth >= max(1, hand.varied(hand.caution) * depth.max())


def spine(region: np.ndarray, hand: Hand) -> np.ndarray:
    """A line along the middle, from one end towards the other."""
    depth, core = _core(region, hand)
    pixels = np.argwhere(core)
    start = pixels[np.linalg.norm(pixels - hand.rng.choice(pixels), axis=1).argmax()]
    end = pixels[np.linalg.norm(pixels - start, axis=1).argmax()]
    wander = np.exp(hand.rng.uniform(0, 0.5) * smooth_noise(hand.rng, (1, *region.shape), 8)[0])
    costs = np.where(region, wander / (depth + 0.1) ** hand.rng.uniform(0.7, 2), -1)
    line = np.array(graph.route_through_array(costs, start, end)[0])
    if hand.rng.random() < 0.3:
        line = line[int(len(line) * hand.rng.uniform(0, 0.35)) : int(len(line) * hand.rng.uniform(0.65, 1)) + 1]
    return _brush(region.shape, line, hand.radius) & (
        core if hand.rng.random() < 0.5 and core[tuple(line.T)].any() else region
    )


def dots(region: np.ndarray, hand: Hand) -> np.ndarray:
    centres = _pick(_core(region, hand)[1], hand.rng, hand.rng.choice([1, 1, 2, 4]))
    return _brush(region.shape, centres, hand.radius) & region


def dab(region: np.ndarray, hand: Hand) -> np.ndarray:
    """One click, or a stroke of a few pixels."""
    start = _pick(_core(region, hand)[1], hand.rng, 1)[0]
    end = start + hand.rng.normal(0, hand.rng.choice([0, 2, 5]), 2)
    return _brush(region.shape, _join(np.array([start, end])), hand.radius) & region


def dash(region: np.ndarray, hand: Hand) -> np.ndarray:
    return _brush(region.shape, _join(_pick(_core(region, hand)[1], hand.rng, 2)), hand.radius) & region


def zigzag(region: np.ndarray, hand: Hand) -> np.ndarray:
    core = _core(region, hand)[1]
    corners = _pick(core, hand.rng, int(hand.rng.integers(4, 10)))
    return _brush(region.shape, _join(corners[np.argsort(corners @ hand.rng.normal(size=2))]), hand.radius) & core


def daub(region: np.ndarray, hand: Hand) -> np.ndarray:
    """A thick brush."""
    depth, core = _core(region, hand)
    return _brush(region.shape, _join(_pick(core, hand.rng, 3)), depth.max() * hand.rng.uniform(0.4, 1)) & core


def inner_ring(region: np.ndarray, hand: Hand) -> np.ndarray:
    depth, core = _core(region, hand)
    return core & (depth < depth[core].min() + hand.rng.uniform(1, 2.5))


def loop(region: np.ndarray, hand: Hand) -> np.ndarray:
    """A line round the outside, at an unsteady distance, often left open or broken into dashes."""
    rng, pixels = hand.rng, np.argwhere(region)
    enclosed = region
    if hand.skips_bays:
        corners = np.vstack([pixels + offset for offset in ((0.3, 0), (-0.3, 0.3), (-0.3, -0.3))])
        enclosed = region | draw.polygon2mask(region.shape, corners[spatial.ConvexHull(corners).vertices])
    size = np.sqrt(len(pixels) / np.pi)
    unsteady = np.exp(rng.uniform(0.1, 0.4) * smooth_noise(rng, (1, *region.shape), rng.uniform(3, 7))[0])
    beyond = (
        ndimage.distance_transform_edt(~enclosed) - rng.uniform(0.5, 2.5) - size * hand.varied(hand.berth) * unsteady
    )
    rows, columns = np.indices(region.shape) - pixels.mean(0)[:, None, None]
    turns = np.arctan2(rows, columns) / (2 * np.pi) + rng.random()
    pieces = rng.integers(1, 7) if hand.breaks_loops else 1
    drawn = log_uniform(rng, 0.06, 0.6) if hand.breaks_loops else rng.uniform(0.7, 1.05)
    return (beyond > 0) & (beyond <= 1.2 + hand.radius) & (turns * pieces % 1 < drawn)


def scatter(region: np.ndarray, hand: Hand) -> np.ndarray:
    """A few dots or straight dashes somewhere outside."""
    distance = ndimage.distance_transform_edt(~region)
    size = np.sqrt(region.sum() / np.pi)
    room = distance > min(hand.rng.uniform(1, 2 + 0.4 * size), distance.max() - 1)
    starts = _pick(room & (distance < 4 + size * hand.rng.uniform(0.6, 2)), hand.rng, int(hand.rng.integers(1, 6)))
    length = size * hand.rng.choice([0, 0.5, 1.2])
    pixels = np.vstack([_join(np.array([start, start + hand.rng.normal(0, length, 2)])) for start in starts])
    return _brush(region.shape, pixels, hand.radius) & room & ~region
