"""The baseline: "An algorithm for suggesting delineation planes for interactive segmentation", as published."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..image.box import Box
from ..image.crop import Crop
from ..image.intensities import cleaned
from ..image.morphology import erode
from ..image.plane import Plane
from ..image.separable import resample
from ..image.volume import Volume
from .rbf import Interpolant
from .shape import outline_box
from .trace import Trace

TOLERANCE = 0.3
"""How far the interpolant may miss a centre's value of ±1. The paper gives no figure, nor one for the next."""
DENSE_NEIGHBOURS = 5
EDGE_DEVIATIONS = 3


def off_curve_centres(trace: Trace, offset_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """A centre of value 1 inside, and one of value −1 outside, each sample of the curves."""
    sides = np.tile([1, -1], len(trace.outline))
    return trace.outline.repeat(2, 0) + offset_mm * sides[:, None] * trace.inward.repeat(2, 0), sides


def reduce_centres(centres: np.ndarray, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Add to the boolean `chosen` the worst-missed tenth of the centres, until none is missed (section 2.1)."""
    chosen = chosen.copy()
    while True:
        errors = np.abs(Interpolant(centres[chosen], values[chosen], 1e-3)(centres) - values) * ~chosen
        if errors.max() <= TOLERANCE:
            return chosen
        chosen[np.argsort(-errors)[: len(centres) // 10 + 1]] = True


def interpolate(traces: Sequence[Trace], scan: Volume) -> Crop:
    """The mask of section 2.1. Centres are reduced on each plane first, and then all together."""
    planes = [off_curve_centres(trace, scan.spacing_mm.min()) for trace in traces if not trace.is_empty]
    kept = [reduce_centres(centres, values, np.arange(len(values)) // 2 % 10 == 0) for centres, values in planes]
    centres, values = (np.concatenate(parts) for parts in zip(*planes, strict=True))
    chosen = reduce_centres(centres, values, np.concatenate(kept))
    box = outline_box(traces, scan) & scan.box
    cells = Box.of_shape(box.shape // 2 + 1)  # the field is smooth, so about every other voxel is enough
    voxels = box.low - 0.5 + (cells.voxels().reshape(-1, 3) + 0.5) * box.shape / cells.shape
    field = Interpolant(centres[chosen], values[chosen], 1e-3)(scan.to_ras(voxels))
    return Crop(box, resample(field.reshape(cells.shape), box.shape) > 0)


def next_plane(mask: Crop, scan: Volume) -> Plane | None:
    """The plane of sections 2.2 and 2.3, or None where the scan has no edge or the surface no uncertain cluster."""
    laplacian = ndimage.laplace(cleaned(scan.array))
    edges = np.argwhere(np.abs(laplacian - laplacian.mean()) > EDGE_DEVIATIONS * laplacian.std())
    surface = Crop(mask.box, mask.array & ~erode(mask.array, 1)).voxels()
    if not len(edges) or not len(surface):
        return None
    uncertainty_mm = KDTree(scan.to_ras(edges)).query(scan.to_ras(surface))[0]
    clusters = [scan.to_ras(voxels) for voxels in _largest_clusters(surface[uncertainty_mm >= uncertainty_mm.mean()])]
    if not clusters:
        return None
    return Plane.through(
        np.array([points.mean(0) for points in clusters]) if len(clusters) == 3 else np.vstack(clusters)
    )


def _largest_clusters(voxels: np.ndarray) -> list[np.ndarray]:
    """DBSCAN on the voxel grid: the largest cluster, and up to two more of at least half its size."""
    box, uncertain = Crop.of_voxels(voxels)
    around = np.ones((3, 3, 3), np.uint8)
    dense = uncertain & (ndimage.convolve(uncertain.view(np.uint8), around, mode="constant") - 1 > DENSE_NEIGHBOURS)
    labels = ndimage.maximum_filter(ndimage.label(dense, around)[0], 3) * uncertain
    sizes = np.bincount(labels.ravel())[1:]
    return [np.argwhere(labels == n + 1) + box.low for n in np.argsort(-sizes)[:3] if 2 * sizes[n] >= sizes.max()]
