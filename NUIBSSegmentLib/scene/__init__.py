"""Everything that the desktop effect and the browser page do with a Slicer scene. No Qt."""

from __future__ import annotations

from typing import Any

__all__ = ["SegmentLogic"]


def __getattr__(name: str) -> Any:
    """It loads on first use, so that opening the Segment Editor does not wait for SciPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .logic import SegmentLogic

    return SegmentLogic
