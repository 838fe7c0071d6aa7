"""Closed curves from Slicer's `.mrk.json` files."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from ..contours.curves import straight_through, through
from ..contours.trace import are_coplanar, check_curve, check_reach
from ..errors import InputError
from ..image.plane import Plane
from ..image.volume import Grid
from .units import millimetres_in

TO_RAS = {"LPS": [-1, -1, 1], "RAS": [1, 1, 1]}
CURVE_TYPES = {"spline": through, "linear": straight_through}
"""How control points are joined. The file does not say."""
PLACED, NOT_PLACED = ("defined", "preview"), ("undefined", "missing")
"""The statuses of control points. Slicer draws a curve through the placed ones."""


def read_contours(paths: list[Path], scan: Grid, curve_type: str = "spline") -> list[tuple[Plane, list[np.ndarray]]]:
    """The files' curves in RAS, grouped by plane. `curve_type` is a key of `CURVE_TYPES`."""
    groups: list[tuple[Plane, list[np.ndarray]]] = []
    for path in paths:
        for name, control_points in _closed_curves(path):
            check_reach(control_points, scan, name)
            curve = CURVE_TYPES[curve_type](control_points)
            check_curve(plane := Plane.through(curve), curve, scan, name)
            if not scan.box.holds(scan.nearest_voxels(curve)).any():
                raise InputError(f"{name} lies outside the scan. Draw it on this scan.")
            if not any(are_coplanar(plane, other, scan) for other, _ in groups):
                groups.append((plane, []))
            next(curves for other, curves in groups if are_coplanar(plane, other, scan)).append(curve)
    return groups


def _closed_curves(path: Path) -> list[tuple[str, np.ndarray]]:
    try:
        markups = [markup for markup in json.loads(path.read_bytes())["markups"] if markup["type"] == "ClosedCurve"]
        curves = [_curve(markup, f"Curve {markup.get('name', n)} of {path}") for n, markup in enumerate(markups, 1)]
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged or is not JSON: {error}. Save it again as .mrk.json.") from error
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path} is damaged or is not a Slicer markups file. Save it again as .mrk.json.") from error
    if not curves:
        raise InputError(f"{path} holds no closed curve. Draw the outlines with Slicer's Closed curve tool.")
    return curves


def _curve(markup: dict, name: str) -> tuple[str, np.ndarray]:
    """The name, and the control points in RAS millimetres."""
    points = markup.get("controlPoints", [])
    if unknown := [
        p["positionStatus"] for p in points if p.get("positionStatus", "defined") not in PLACED + NOT_PLACED
    ]:
        raise InputError(f"{name} has a point with the unknown status {unknown[0]!r}. Save it again from Slicer.")
    placed = [p["position"] for p in points if "position" in p and p.get("positionStatus", "defined") in PLACED]
    if len(placed) < 3:
        raise InputError(f"{name} has {len(placed)} points. Give it at least three.")
    unit = markup.get("coordinateUnits", "mm")
    unit_mm = millimetres_in(unit if isinstance(unit, str) else unit[0], name)  # a list is code, scheme and meaning
    positions = np.asarray_chkfinite(placed, float).reshape(len(placed), 3)
    return name, positions * unit_mm * TO_RAS[markup.get("coordinateSystem", "LPS")]
