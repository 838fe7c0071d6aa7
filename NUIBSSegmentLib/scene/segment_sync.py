"""A segment's inputs, kept in the scene and in step with what other tools do to the segment."""

from __future__ import annotations

import io
from collections import deque
from typing import NamedTuple

from ..editing.inputs import Overwrite
from ..errors import InputError
from ..history import version_1
from ..history.archive import read_archive, reporting_damage
from ..history.steps import Entries
from ..image.crop import EMPTY_MASK, Crop
from ..segmenter import Segmenter
from . import storage
from .mrml import LABELMAP, Node, segment_voxels
from .source_volume import SourceVolume

ROLE, NAME = "work", "This segment's earlier work"
REMEMBERED_APPLIES = 10
"""As many as the Segment Editor can undo."""


class Written(NamedTuple):
    """A segment's voxels, and the inputs that give them."""

    voxels: Crop
    entries: Entries


class SegmentSync:
    """Work for another scan or geometry stays in the scene, and opens again when they return.

    :ivar agreed: the segment's voxels as last written or seen.
    :ivar notice: why stored work was not opened.
    """

    def __init__(self, source: SourceVolume, segmentation_node: Node, segment_id: str) -> None:
        self.source, self._segmentation_node, self._segment_id = source, segmentation_node, segment_id
        self.segmenter, self.agreed, self.notice = Segmenter(source.scan), EMPTY_MASK, ""
        self._node: Node = None
        self._seen: tuple[tuple, Crop] = (), EMPTY_MASK
        self._applies: deque[tuple[Written, Written]] = deque(maxlen=REMEMBERED_APPLIES)
        for node in self._stored_nodes():
            try:
                self._open(node)
                break
            except InputError as error:
                self.notice = f"{error} It stays in the scene."
        self._stored_at = self._stamp()

    @property
    def is_outdated(self) -> bool:
        """Whether a script or another editor has stored work on this segment since, or it was deleted and is back."""
        return self._stamp() > self._stored_at or bool(
            self._node and not self._node.GetScene() and self._stored_nodes()
        )

    @property
    def has_changes(self) -> bool:
        """Whether there is a preview that has not been applied."""
        return self.segmenter.history.has_changes

    def store(self) -> None:
        """Bring the work in the scene up to date. A segment that the user has given no input needs none."""
        if not self._node or not self._node.GetScene():
            if not self.segmenter.can_undo:
                return
            self._node, self.notice = storage.add_node(self._segmentation_node, self._segment_id, ROLE), ""
        self.segmenter.write(file := io.BytesIO())
        storage.store(self._node, file, storage.archived(agreed=self.agreed))
        self._stored_at = self._node.nuibs_stored_at = self._node.GetMTime()

    def note_apply(self, mask: Crop) -> None:
        """The preview, which has this mask, has just been written into the segment."""
        history = self.segmenter.history
        before = Written(self.agreed, history.applied)
        self.agreed, history.applied = mask, history.entries
        self._follow_change()  # masking may have let only part of it through
        self._applies.append((before, Written(self.agreed, history.applied)))
        self.store()

    def follow_segment(self) -> bool:
        """Take in what other tools, or the Segment Editor's undo, have done to the segment. Returns whether they did.

        When an Apply is undone, its preview is back. Any other change becomes a step, and the inputs stay.
        """
        if (voxels := self._voxels()) is self.agreed:
            return False
        history = self.segmenter.history
        for before, after in reversed(self._applies):
            for was, now in ((after, before), (before, after)):
                if was.entries == history.applied and now.voxels.equals(voxels) and not was.voxels.equals(voxels):
                    self.agreed, history.applied = voxels, now.entries
                    return True
        return self._follow_change()

    def revert(self) -> None:
        """Go back to the segment as it is, in one step that can be undone."""
        if self.has_changes:
            self.segmenter.history.go_back_to_applied(self.agreed)

    def _follow_change(self) -> bool:
        before, self.agreed = self.agreed, self._voxels()
        if self.agreed.equals(before):
            return False
        self.segmenter.history.add_foreign(Overwrite(self.agreed.without(before), before.without(self.agreed)))
        return True

    def _open(self, node: Node) -> None:
        segmenter, status = Segmenter(self.source.scan), read_archive(storage.fetch(node, 1), NAME)
        segmenter.read(storage.fetch(node, 0), NAME)
        with reporting_damage(NAME):
            agreed = status["agreed"].trimmed()
            if status["version"] < 2:
                segmenter.history = version_1.scene_history(
                    segmenter.history, self.source.scan, status["applied"], agreed
                )
        self.segmenter, self.agreed, self._node, self.notice = segmenter, agreed, node, ""

    def _voxels(self) -> Crop:
        segment = self._segmentation_node.GetSegmentation().GetSegment(self._segment_id)
        labelmap = segment.GetRepresentation(LABELMAP)
        stamp = labelmap.GetMTime() if labelmap else 0, segment.GetLabelValue()
        if stamp != self._seen[0]:
            self._seen = stamp, segment_voxels(segment, self.source.scan)[0]
        return self._seen[1]

    def _stored_nodes(self) -> list[Node]:
        return storage.stored_nodes(self._segmentation_node, self._segment_id, ROLE)

    def _stamp(self) -> int:
        return max((getattr(node, "nuibs_stored_at", 0) for node in self._stored_nodes()), default=0)
