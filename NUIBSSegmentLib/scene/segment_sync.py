"""A segment's inputs, kept in the scene and in step with what other tools do to the segment."""

from __future__ import annotations

import io

from ..editing.inputs import Start
from ..errors import InputError
from ..history.archive import read_archive
from ..history.steps import InputId
from ..image.crop import Crop
from ..segmenter import Segmenter
from . import storage
from .mrml import LABELMAP, NOTHING, Node, segment_voxels
from .source_volume import SourceVolume

ROLE = "work"


class SegmentSync:
    """Work for another scan or geometry stays in the scene, and opens again when they return.

    :ivar agreed: the segment's voxels as last written or seen.
    :ivar applied: the inputs whose result those voxels are, or None if no inputs give just them.
    :ivar notice: why stored work was not opened.
    """

    def __init__(self, source: SourceVolume, segmentation_node: Node, segment_id: str) -> None:
        self.source, self._segmentation_node, self._segment_id = source, segmentation_node, segment_id
        self.segmenter, self.agreed, self.notice = Segmenter(source.scan), NOTHING, ""
        self.applied: set[InputId] | None = set()
        self._node: Node = None
        self._seen: tuple[tuple, Crop] = (), NOTHING
        for node in storage.stored_nodes(segmentation_node, segment_id, ROLE):
            try:
                with read_archive(storage.fetch(node, 1), "This segment's earlier work") as status:
                    agreed, applied = status["agreed"], None if status["applied"] is None else set(status["applied"])
                self.segmenter.read(storage.fetch(node, 0), "This segment's earlier work")
            except InputError as error:
                self.notice = f"{error} It stays in the scene."
            else:
                self.agreed, self.applied, self._node, self.notice = agreed, applied, node, ""
                break
        self._stored_at = self._stamp()

    @property
    def is_outdated(self) -> bool:
        """Whether a script or another editor has stored work on this segment since."""
        return self._stamp() > self._stored_at

    @property
    def has_changes(self) -> bool:
        return set(self.segmenter.inputs) != self.applied

    @property
    def can_undo(self) -> bool:
        """The voxels that the segment had at first are not the user's to take back."""
        return len(self.segmenter.history.steps) > self._last_step_is_a_start()

    def store(self) -> None:
        if not self._node or not self._node.GetScene():
            if all(isinstance(edit, Start) for edit in self.segmenter.inputs.values()):
                return
            self._node, self.notice = storage.add_node(self._segmentation_node, self._segment_id, ROLE), ""
        self.segmenter.write(file := io.BytesIO())
        applied = None if self.applied is None else sorted(self.applied)
        storage.store(self._node, file, storage.archived(agreed=self.agreed, applied=applied))
        self._stored_at = self._node.nuibs_stored_at = self._node.GetMTime()

    def follow_segment(self) -> bool:
        """Take in what other tools, or Slicer's undo, have done to the segment. Returns whether they did anything.

        Their changes are laid over a preview that has not been applied, once that has been computed.
        """
        segmenter, voxels, had_changes = self.segmenter, self._voxels(), self.has_changes
        if voxels is self.agreed or had_changes and not segmenter.is_current:
            return False
        before, self.agreed = self.agreed, voxels
        if voxels.equals(before):
            return False
        if had_changes:
            voxels = segmenter.update().crop.without(before.without(voxels)).union(voxels.without(before))
        if self._last_step_is_a_start():
            segmenter.history.steps.pop()
        if not (segmenter.is_current and segmenter.update().crop.equals(voxels)):
            self._start_from(voxels)
        self.applied = None if had_changes else set(segmenter.inputs)
        return True

    def revert(self) -> None:
        """Go back to the segment as it is, in one step that can be undone."""
        inputs = set(self.segmenter.inputs)
        self.segmenter.history.seal()
        if self.applied is not None and self.applied <= inputs:
            for handle in inputs - self.applied:
                self.segmenter.remove(handle)
            *_, to_compute = self.segmenter.history.plan()
            if to_compute:  # as after reopening, when other weights or hardware could give other voxels
                self.segmenter.start_from(self.agreed)
        else:
            self._start_from(self.agreed)
        self.segmenter.history.seal()
        self.applied = set(self.segmenter.inputs)

    def _start_from(self, voxels: Crop) -> None:
        self.segmenter.history.seal()
        self.segmenter.start_from(voxels)
        self.segmenter.history.seal()

    def _last_step_is_a_start(self) -> bool:
        return any(isinstance(e, Start) for step in self.segmenter.history.steps[-1:] for e in step.added.values())

    def _voxels(self) -> Crop:
        segment = self._segmentation_node.GetSegmentation().GetSegment(self._segment_id)
        labelmap = segment.GetRepresentation(LABELMAP)
        stamp = labelmap.GetMTime() if labelmap else 0, segment.GetLabelValue()
        if stamp != self._seen[0]:
            self._seen = stamp, segment_voxels(segment, self.source.scan)[0]
        return self._seen[1]

    def _stamp(self) -> int:
        nodes = storage.stored_nodes(self._segmentation_node, self._segment_id, ROLE)
        return max((getattr(node, "nuibs_stored_at", 0) for node in nodes), default=0)
