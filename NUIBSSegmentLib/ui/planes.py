"""The planes that a segment has been traced on, and what the Trace tool's buttons do with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..contours.curves import control_points_of, through
from ..contours.retracing import merge_coplanar
from ..contours.trace import are_coplanar, are_parallel
from ..editing.inputs import Contours
from ..errors import InputError
from ..image.plane import Plane
from ..scene.logic import SegmentLogic
from .agenda import Action, Agenda, Question
from .slices import ORIENTATIONS, SIDES, nearest_axis, plane_of
from .views import Views


class TracedPlane(NamedTuple):
    """In the world. With no contours, it is marked as empty."""

    name: str
    plane: Plane
    centre: np.ndarray
    contours: int

    @property
    def label(self) -> str:
        """Its row in the panel's list."""
        return self.name if self.contours else f"{self.name}, nothing here"


class Planes:
    """Each action takes the segment to act on. One that would remove a contour asks first."""

    def __init__(self, views: Views, agenda: Agenda) -> None:
        self.views, self._agenda = views, agenda
        self._listed: tuple[object, list[TracedPlane]] = None, []

    def of(self, logic: SegmentLogic) -> list[TracedPlane]:
        """In the order in which they were first traced."""
        drawn = [given for given in logic.inputs.values() if isinstance(given, Contours)]
        if (source := (drawn, logic.source.to_world(np.eye(3)).tolist())) != self._listed[0]:
            self._listed = source, _traced_planes(logic, drawn)
        return self._listed[1]

    def suggest(self, logic: SegmentLogic) -> None:
        """Turn a view to the plane that helps most."""
        plane, box, source = logic.suggest_plane(), logic.update().crop.box, logic.source
        centre = plane.origin if box.is_empty else source.to_world(source.scan.to_ras(box.corners().mean(0)))
        self.views.turn_to(plane, centre)

    def accept_outline(self, logic: SegmentLogic) -> None:
        """Keep what the view under way shows of the surface as contours."""
        plane, source = plane_of(self.views.under_way), logic.source
        if not (curves := logic.update().surface.section(source.plane_to_local(plane))):
            raise InputError("The framed slice shows no outline. Trace one, or press 'Nothing here'.")
        smoothed = [through(control_points_of(curve, 0.25 * source.scan.spacing_mm.min())) for curve in curves]
        logic.add_contours(plane, [source.to_world(curve) for curve in smoothed])

    def mark_empty(self, logic: SegmentLogic) -> None:
        """Say that the structure does not reach the view under way."""
        plane, local = plane_of(self.views.under_way), logic.source.plane_to_local
        here = (each for each in self.of(logic) if are_coplanar(local(each.plane), local(plane), logic.source.scan))
        self._after_asking(next(here, None), lambda: logic.add_contours(plane, []))

    def show(self, logic: SegmentLogic, index: int) -> None:
        """Bring a view onto a plane of the list."""
        traced = self._row(logic, index)
        self.views.show(traced.plane, traced.centre)

    def remove(self, logic: SegmentLogic, index: int) -> None:
        """Withdraw all that was said on a plane of the list."""
        traced = self._row(logic, index)
        self._after_asking(traced, lambda: logic.remove_plane(traced.plane))

    def _row(self, logic: SegmentLogic, index: int) -> TracedPlane:
        if not 0 <= index < len(listed := self.of(logic)):
            raise InputError("That plane is no longer in the list.")
        return listed[index]

    def _after_asking(self, traced: TracedPlane | None, action: Action) -> None:
        if traced and traced.contours:
            lost = "the contour" if traced.contours == 1 else f"the {traced.contours} contours"
            self._agenda.question = Question(f"Remove {lost} on the plane '{traced.name}'?", action)
        else:
            action()


def _traced_planes(logic: SegmentLogic, drawn: Sequence[Contours]) -> list[TracedPlane]:
    source, listed = logic.source, list[TracedPlane]()
    for local, curves in merge_coplanar([(given.plane, given.curves) for given in drawn], source.scan):
        plane = source.plane_to_world(local)
        centre = source.to_world(np.vstack(curves)).mean(0) if curves else plane.origin
        name = f"{len(listed) + 1}. {_position(plane, centre)}"
        listed.append(TracedPlane(name, plane, centre, len(curves)))
    return listed


def _position(plane: Plane, centre: np.ndarray) -> str:
    axis = nearest_axis(plane.normal)
    if not are_parallel(plane, Plane(centre, np.eye(3)[axis])):
        return "Oblique"
    position_mm = round(float(centre[axis]), 1)
    return f"{ORIENTATIONS[axis]} {SIDES[axis][position_mm >= 0]} {abs(position_mm):.1f} mm"
