"""Gives a state exactly the voxels of a mask, with a surface that comes close to them."""

from __future__ import annotations

from dataclasses import replace

from ..image.clusters import mask_clusters
from ..image.crop import Crop
from ..image.morphology import dilate, radii_voxels
from ..surface.deform import refit
from ..surface.fit import BAND_VOXELS, fit_mask, signed_distance
from .state import State

MOST_CLUSTERS = 24
"""Smaller clusters than these are in the mask, but not in the surface."""


def with_mask(state: State, mask: Crop) -> State:
    """The surface changes only where the mask does, unless most of the mask is new."""
    grid, surface = state.surface.grid, state.surface
    changed = state.mask.differences(mask)
    if changed.box.is_empty:
        return state
    if changed.voxel_count >= mask.voxel_count:
        largest, *clusters = mask_clusters(mask, grid.spacing_mm) or [mask]
        surface = fit_mask(grid, largest)
    else:
        clusters = mask_clusters(changed, grid.spacing_mm)
    for cluster in clusters[:MOST_CLUSTERS]:
        box = cluster.box.grown(2 * BAND_VOXELS) & grid.box
        field = signed_distance(mask.over(box), grid.spacing_mm)
        reach = dilate(cluster.over(box), radii_voxels(BAND_VOXELS, grid.spacing_mm))
        surface = refit(surface, Crop(box, field), reach, steps=0)
    return replace(state, surface=surface, mask=mask)


def fenced(before: State, after: State, fence: Crop) -> State:
    """Without the change beyond a fence."""
    return with_mask(after, before.mask.without(fence).union(after.mask.intersection(fence)))


def trimmed(state: State, fence: Crop) -> State:
    """Without what lies beyond a fence of the parts that it cuts through."""
    mask = state.mask
    for cluster in mask_clusters(mask, state.surface.grid.spacing_mm):
        if cluster.intersection(fence).voxel_count:
            mask = mask.without(cluster.without(fence))
    return with_mask(state, mask)
