"""Closed curves from Slicer's `.mrk.json` files."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from ..contours.curves import through
from ..contours.trace import are_coplanar, check_curve, check_reach
from ..errors import InputError
from ..image.plane import Plane
from ..image.volume import Grid

TO_RAS = {"LPS": [-1, -1, 1], "RAS": [1, 1, 1]}


def read_contours(paths: list[Path], scan: Grid) -> list[tuple[Plane, list[np.ndarray]]]:
    """The files' curves in RAS, grouped by plane."""
    groups: list[tuple[Plane, list[np.ndarray]]] = []
    for path in paths:
        for name, curve in _closed_curves(path):
            check_reach(curve, scan, name)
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
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path} is damaged or is not a Slicer markups file. Save it again as .mrk.json.") from error
    if not curves:
        raise InputError(f"{path} holds no closed curve. Draw the outlines with Slicer's Closed curve tool.")
    return curves


def _curve(markup: dict, name: str) -> tuple[str, np.ndarray]:
    placed = [
        point["position"] for point in markup["controlPoints"] if point.get("positionStatus", "defined") == "defined"
    ]
    if len(placed) < 3:
        raise InputError(f"{name} has {len(placed)} points. Give it at least three.")
    if markup.get("coordinateUnits", "mm") != "mm":
        raise InputError(f"{name} is not in millimetres. Save it with the unit mm.")
    return name, through(
        np.array(placed, float).reshape(len(placed), 3) * TO_RAS[markup.get("coordinateSystem", "LPS")]
    )
