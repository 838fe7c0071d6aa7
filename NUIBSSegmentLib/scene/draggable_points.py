"""Markups whose points the user drags."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..image.volume import transform
from .mrml import Node, Temporaries, to_points, to_world

Moved = Callable[[int, np.ndarray, bool], None]
"""Told a point's index, its new position, and whether the drag is over."""


class DraggablePoints:
    """Points are in the segmentation's frame. Moving one from a script counts as a whole drag.

    :ivar points: where they were last shown, whatever a drag has done since.
    """

    def __init__(
        self, segmentation_node: Node, class_name: str, name: str, colour: tuple[float, ...], moved: Moved
    ) -> None:
        self.temporaries, self._moved = Temporaries(segmentation_node), moved
        self.node: Node = self.temporaries.add(class_name, name, "vtkMRMLMarkupsDisplayNode")
        self.points, self.held, self._showing = np.empty((0, 3)), False, False
        display = self.node.GetDisplayNode()
        display.SetSelectedColor(*colour)
        display.SetGlyphScale(2.2)
        display.SetPointLabelsVisibility(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetSnapMode(display.SnapModeUnconstrained)
        self._observers = [
            self.node.AddObserver(self.node.PointStartInteractionEvent, lambda *_: self._report(held=True)),
            self.node.AddObserver(self.node.PointModifiedEvent, lambda *_: self._report(self.held)),
            self.node.AddObserver(self.node.PointEndInteractionEvent, lambda *_: self._report(held=False)),
        ]

    def show(self, points: np.ndarray) -> None:
        """Put the markups at (n, 3) points, without that counting as a drag."""
        self.points, self._showing = points, True
        self.node.SetFixedNumberOfControlPoints(False)
        self.node.SetControlPointPositionsWorld(to_points(transform(to_world(self.node), points)))
        self.node.SetFixedNumberOfControlPoints(True)
        self._showing = False

    def remove(self) -> None:
        """Take the markups out of the scene."""
        while self._observers:
            self.node.RemoveObserver(self._observers.pop())
        self.temporaries.remove()

    def _report(self, held: bool) -> None:
        self.held = held
        if self._showing or not len(self.points) or self.node.GetNumberOfControlPoints() != len(self.points):
            return
        now = np.array([tuple(self.node.GetNthControlPointPosition(index)) for index in range(len(self.points))])
        shifts_mm = np.linalg.norm(now - self.points, axis=1)
        if shifts_mm.max() > 1e-3:
            self._moved(int(shifts_mm.argmax()), now[shifts_mm.argmax()], not held)
