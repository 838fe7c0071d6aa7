"""One segment of a Slicer scene, for scripts and for both fronts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
from numpy.typing import ArrayLike

from ..contours.curves import through
from ..contours.trace import are_coplanar, resampled
from ..editing.inputs import Contours, Input, Limit, Stroke
from ..editing.precedence import since_start
from ..editing.result import Result
from ..errors import InputError
from ..history.steps import InputId
from ..image.box import Box
from ..image.crop import Crop
from ..image.plane import Plane
from ..segmenter import Segmenter
from ..surface.handles import kept_on
from .brush import brushed
from .draggable_points import DraggablePoints
from .editor import Editor, editor_for
from .mrml import Node
from .segment_sync import SegmentSync
from .source_volume import SourceVolume, source_volume_of
from .surfaces import store_surface, watch

KNOT_COLOUR = (0.2, 0.9, 1.0)


class SegmentLogic:
    """Builds a preview of one segment, which only `apply` changes. Points and planes are in world RAS.

    Every input is stored in the scene at once. A new `SegmentLogic` for the same segment goes on from there.

    :ivar drag_radius_mm: how far around a knot the surface follows it.
    :ivar pull: the start and the end, in the segmentation's frame, of a drag that is under way.
    :ivar on_input: called after each input and before it is stored, so that a worker can start at once.
    """

    def __init__(self, volume_node: Node, segmentation_node: Node, segment_id: str) -> None:
        self.volume_node, self.segmentation_node, self.segment_id = volume_node, segmentation_node, segment_id
        self.drag_radius_mm = 10.0
        self.pull: tuple[np.ndarray, np.ndarray] | None = None
        self.on_input: Callable[[], None] = lambda: None
        self.knots: DraggablePoints | None = None
        self._result: tuple[object, Result] | None = None
        self.sync = SegmentSync(self._checked_source(), segmentation_node, segment_id)
        self.catch_up()
        watch(segmentation_node)

    @property
    def segmenter(self) -> Segmenter:
        return self.sync.segmenter

    @property
    def source(self) -> SourceVolume:
        return self.sync.source

    @property
    def inputs(self) -> dict[InputId, Input]:
        """Those that shape the result: a segment that another tool has changed replaces the ones before it."""
        inputs = self.segmenter.inputs
        living = since_start(list(inputs.values()))
        return {handle: edit for handle, edit in inputs.items() if isinstance(edit, Limit) or edit in living}

    def add_stroke(
        self, points: ArrayLike, radius_mm: float = 2, foreground: bool = True, plane: Plane | None = None
    ) -> InputId:
        """Paint a polyline; one point is a dot. The brush is a ball, or a disc on `plane`."""
        with self._input():
            return self.segmenter.add_stroke(self._brushed(points, radius_mm, plane), foreground)

    def add_contours(self, plane: Plane, curves: Sequence[ArrayLike]) -> InputId:
        """As `Segmenter.add_contours`."""
        with self._input():
            local = [self.source.to_local(curve) for curve in curves]
            return self.segmenter.add_contours(self.source.plane_to_local(plane), local)

    def move_contour(self, handle: InputId, number: int, control_points: np.ndarray) -> InputId:
        """Redraw one of an input's curves through other points, which are brought onto its plane."""
        with self._input():
            edit = self.segmenter.inputs[handle]
            assert isinstance(edit, Contours)
            curves = list(edit.curves)
            curves[number] = through(edit.plane.project(self.source.to_local(control_points)))
            moved = self.segmenter.add_contours(edit.plane, curves)
            self.segmenter.remove(handle)
            return moved

    def erase(self, points: ArrayLike, radius_mm: float = 2, plane: Plane | None = None) -> int:
        """Withdraw each stroke and each curve that the brush touches. Returns how many inputs that affected."""
        with self._input():
            scan, voxels = self.source.scan, self._brushed(points, radius_mm, plane)
            under, step_mm = Crop.of_voxels(voxels), scan.spacing_mm.min() / 2
            touched = 0
            for handle, edit in self.inputs.items():
                if isinstance(edit, Stroke) and under.at(edit.voxels).any():
                    self.segmenter.remove(handle)
                    touched += 1
                elif isinstance(edit, Contours):
                    if plane and not are_coplanar(edit.plane, self.source.plane_to_local(plane), scan):
                        continue
                    kept = [c for c in edit.curves if not under.at(scan.nearest_voxels(resampled(c, step_mm))).any()]
                    if len(kept) < len(edit.curves) or plane and not edit.curves:
                        self.segmenter.remove(handle)
                        touched += 1
                        if kept:
                            self.segmenter.add_contours(edit.plane, kept)
            return touched

    def limit_to(self, points: ArrayLike | None) -> None:
        """Keep the result in the box of voxels around these points, in place of any earlier box. None lifts it."""
        with self._input():
            scan, earlier = self.source.scan, self.limits
            if points is not None:
                voxels = scan.to_voxels(self.source.to_local(points))
                box = Box(np.ceil(voxels.min(0)).astype(int), np.floor(voxels.max(0)).astype(int) + 1) & scan.box
                if box.is_empty:
                    raise InputError("The box holds no voxel of the scan. Move it onto the scan.")
                self.segmenter.limit_to(Crop(box, np.ones(box.shape, bool)))
            for handle in earlier:
                self.segmenter.remove(handle)

    @property
    def limits(self) -> dict[InputId, Box]:
        return {handle: edit.mask.box for handle, edit in self.segmenter.inputs.items() if isinstance(edit, Limit)}

    def follow_image(self, follow: bool) -> None:
        """Choose whether the surface between contours follows the scan, and rebuild it from them."""
        with self._input():
            self.segmenter.follow_image = follow
            for handle, edit in [*self.inputs.items()][::-1]:
                if isinstance(edit, Contours):
                    self.segmenter.remove(handle)
                    self.segmenter.add_contours(edit.plane, edit.curves)
                    break

    def segment_automatically(self) -> None:
        """With the model that `segmenter.model` names, which the scene does not store."""
        with self._input():
            self.segmenter.segment_automatically()

    def smooth(self) -> None:
        with self._input():
            self.segmenter.smooth()

    def undo(self) -> None:
        with self._input():
            if self.sync.can_undo:
                self.segmenter.undo()

    def redo(self) -> None:
        with self._input():
            self.segmenter.redo()

    def cancel(self) -> None:
        """Drop the preview. `undo` brings it back."""
        with self._input():
            self.sync.revert()

    def catch_up(self) -> None:
        """Take in changes to the scan, the transforms and the segment. Raises `InputError` if a node is gone."""
        if (source := self._checked_source()) is not self.source or self.sync.is_outdated:
            model, self.sync = self.segmenter.model, SegmentSync(source, self.segmentation_node, self.segment_id)
            self.segmenter.model = model
        if self.sync.follow_segment():
            self.sync.store()

    def update(self) -> Result:
        """Compute the preview here and now. The fronts call this only once their worker has done the computing."""
        self.catch_up()
        while not self.segmenter.is_current:
            self.segmenter.update()
            self.sync.store()
            self.catch_up()
        step = self.segmenter.history.steps[-1] if self.segmenter.can_undo else self.sync
        if not self._result or self._result[0] is not step:
            self._result = step, self.segmenter.update()
            if self.knots:
                self.knots.show(kept_on(self._result[1].surface, self.knots.points))
        return self._result[1]

    def suggest_plane(self, rule: str = "default") -> Plane:
        return self.source.plane_to_world(self.update().next_plane(rule))

    def apply(self, editor: Editor | None = None) -> Node:
        """Write what the preview adds and removes into the segment. Returns the segmentation node."""
        mask, sync, node = self.update().crop, self.sync, self.segmentation_node
        with nullcontext(editor) if editor else editor_for(self.volume_node, node) as writer:
            writer.save_state()
            for change, add in ((sync.agreed.without(mask), False), (mask.without(sync.agreed), True)):
                if not change.box.is_empty:
                    writer.modify(node, self.segment_id, self.source.labelmap(change), add)
        sync.agreed, sync.applied = mask, set(self.segmenter.inputs)
        sync.store()
        written = self.update()  # masking may have let only part of it through
        store_surface(node, self.segment_id, written.surface, written.crop)
        return node

    def show_knots(self) -> Node:
        """A markups point list on the surface. Dragging one of its points, by hand or from a script, pulls it."""
        surface = self.update().surface
        if not self.knots or not self.knots.temporaries.are_intact:
            self.hide_knots()
            self.knots = DraggablePoints(
                self.segmentation_node, "vtkMRMLMarkupsFiducialNode", "knots", KNOT_COLOUR, self._moved
            )
            self.knots.show(surface.handles())
        return self.knots.node

    def hide_knots(self) -> None:
        if self.knots:
            self.knots.remove()
        self.knots = self.pull = None

    def move_knot(
        self, index: int, position: ArrayLike, released: bool = True, knots: DraggablePoints | None = None
    ) -> None:
        """Pull the surface by a point of `show_knots`, or of other `knots`. Until `released` it is only previewed."""
        if not (knots := knots or self.knots) or not 0 <= index < len(knots.points):
            raise InputError(f"There is no knot {index}. Take an index from the list that show_knots returns.")
        start, end = knots.points[index].copy(), self.source.to_local(position)[0]
        self.pull = None if released else (start, end)
        if released:
            with self._input():
                was_current = self.segmenter.is_current
                self.segmenter.drag(start, end, self.drag_radius_mm)
                knots.points[index] = end
                if was_current:  # it is quick, and the next drag starts from it
                    self.segmenter.update()
            if was_current:
                self.update()

    def _moved(self, index: int, point: np.ndarray, released: bool) -> None:
        self.move_knot(index, self.source.to_world(point), released)

    def _brushed(self, points: ArrayLike, radius_mm: float, plane: Plane | None) -> np.ndarray:
        local_plane = self.source.plane_to_local(plane) if plane else None
        return brushed(self.source.scan, self.source.to_local(points), radius_mm, local_plane)

    def _checked_source(self) -> SourceVolume:
        source = source_volume_of(self.volume_node, self.segmentation_node)
        if not self.segment_id or not self.segmentation_node.GetSegmentation().GetSegment(self.segment_id):
            raise InputError("No segment is selected. Add a segment, or select one.")
        return source

    @contextmanager
    def _input(self) -> Iterator[None]:
        self.catch_up()
        yield
        self.on_input()
        self.sync.store()
