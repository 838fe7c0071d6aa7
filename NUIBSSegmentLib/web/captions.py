"""What is written over a slice view. Places and lengths are shares of the view, from its lower left corner."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..image.volume import Grid, transform
from ..scene.mrml import Node, filled_matrix, from_matrix, to_world, voxels_of
from ..ui.slices import ORIENTATIONS, SIDES, nearest_axis, plane_of

SCALES_MM = np.outer(10.0 ** np.arange(-2, 4), [1, 2, 5]).ravel()
LONGEST_SCALE = 0.2
GAP = 0.06
"""The lines of the other planes leave this much free around their crossing."""


def slice_offsets_mm(view: Any) -> np.ndarray:
    """Where the view's slices lie along its normal."""
    (low, high), step = view.get_slice_range(), view.get_slice_step()
    return np.arange(low, high + step / 2, step)


def describe(view: Any, others: list[Any], volume_node: Node) -> dict[str, Any]:
    """Its name, its letters, its slice and position, a scale, and where the other views cut it."""
    node, offsets = view.get_view_node(), slice_offsets_mm(view)
    slice_to_ras, width_mm = from_matrix(node.GetSliceToRAS()), node.GetFieldOfView()[0]
    (right, up, normal), axes = slice_to_ras[:3, :3].T, _grid_of(volume_node).ijk_to_ras[:3, :3]
    axis = nearest_axis(normal)
    is_aligned = np.isclose(normal @ axes / np.linalg.norm(axes, axis=0), 0, atol=0.01).sum() == 2
    position_mm, scale_mm = slice_to_ras[axis, 3], SCALES_MM[LONGEST_SCALE * width_mm >= SCALES_MM].max(initial=0.01)
    return {
        "name": ORIENTATIONS[axis] if is_aligned or abs(normal[axis]) > 0.9999 else "Oblique",
        "letters": {"left": _letters(-right), "right": _letters(right), "top": _letters(up), "bottom": _letters(-up)},
        "slice": int(np.abs(offsets - view.get_slice_value()).argmin()) + 1,
        "slices": len(offsets),
        "position": f"{SIDES[axis][int(position_mm >= 0)]} {abs(position_mm):.1f} mm",
        "scale": f"{scale_mm:g} mm",
        "scale_share": scale_mm / width_mm,
        "lines": _lines(node, [other.get_view_node() for other in others]),
        "in_3d": bool(node.GetSliceVisible()),
    }


def probe(slice_node: Node, x: float, y: float, volume_node: Node) -> str:
    """The scan's value at a place in the view, and that place in the patient."""
    point, grid = transform(_shares_to_ras(slice_node), [x, y, 0]), _grid_of(volume_node)
    voxel, (box, array) = grid.nearest_voxels(point), voxels_of(volume_node.GetImageData())
    if not box.holds(voxel[None])[0]:
        return ""
    place = "  ".join(f"{pair[int(mm >= 0)]} {abs(mm):.1f}" for pair, mm in zip(SIDES, point, strict=True))
    return f"Value {array[tuple(voxel - box.low)]:.5g}\n{place}"


def _grid_of(volume_node: Node) -> Grid:
    shape = volume_node.GetImageData().GetDimensions()[::-1]
    return Grid(shape, to_world(volume_node) @ filled_matrix(volume_node.GetIJKToRASMatrix))


def _shares_to_ras(slice_node: Node) -> np.ndarray:
    return from_matrix(slice_node.GetXYToRAS()) @ np.diag([*slice_node.GetDimensions()[:2], 1, 1])


def _letters(direction: np.ndarray) -> str:
    """The nearest side of the patient first, and then any other that the direction leans towards."""
    axes = [axis for axis in np.argsort(-np.abs(direction)) if abs(direction[axis]) > 0.35]
    return "".join(SIDES[axis][int(direction[axis] > 0)] for axis in axes)


def _lines(node: Node, others: list[Node]) -> list[dict[str, Any]]:
    """Each other plane is the line a·x + b·y + c = 0, which is drawn as two rays from near the lines' crossing."""
    planes = np.array([[*plane.normal, -plane.normal @ plane.origin] for plane in map(plane_of, others)])
    equations = (planes @ _shares_to_ras(node))[:, [0, 1, 3]]
    crossing = np.linalg.lstsq(equations[:, :2], -equations[:, 2], rcond=1e-3)[0]
    lines = []
    for other, (a, b, c) in zip(others, equations, strict=True):
        if (steepness := np.hypot(a, b)) > 1e-3:
            foot = crossing - (crossing @ [a, b] + c) * np.array([a, b]) / steepness**2
            ends = foot + np.outer([GAP, 50, -GAP, -50], [b, -a]) / steepness
            path = "M{} {}L{} {}M{} {}L{} {}".format(*ends.ravel().round(4))
            lines.append({"view": other.GetLayoutName(), "path": path})
    return lines
