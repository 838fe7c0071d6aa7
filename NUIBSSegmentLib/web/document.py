"""The scene that the browser page works on: its scan, its segments, and files in and out."""

from __future__ import annotations

import colorsys
import io
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from trame_slicer.core import SlicerApp

from ..errors import InputError, telling
from ..files.meshes import write_stl
from ..files.npz import DAMAGE, check_unpacked_size
from ..files.reading import read_scan
from ..image.phantom import make_phantom
from ..image.volume import Volume
from ..scene import storage
from ..scene.editor import LogicEditor
from ..scene.mrml import CLOSED_SURFACE, LABELMAP, Node, add_volume, nodes_of, to_world, voxels_of
from ..scene.surfaces import restore_surfaces

FILE_NAMES = {"scene": "scene.mrb", "segmentation": "segmentation.seg.nrrd", "mesh": "segment.stl"}
MOST_SCENE_BYTES = 2**35


class Document:
    """One scan and its segments.

    :ivar origin: the scan, or the content of the scene file, that was opened.
    :ivar warnings: what the user should know of how the scan was read.
    """

    origin: Volume | bytes

    def __init__(self, app: SlicerApp) -> None:
        self._app, self.scene = app, app.scene
        self.scene.GetURIHandlerCollection().RemoveAllItems()  # a scene may name files on the network
        self.editor_node: Node = slicer.vtkMRMLSegmentEditorNode()
        self.editor_node.SetSingletonTag("NUIBSSegment")
        self.scene.AddNode(self.editor_node)
        self.editor = LogicEditor(self.editor_node)
        self.warnings: list[str] = []
        self._saved_at: object = None
        self._segments_file: tuple[object, bytes] = None, b""

    @property
    def volume_node(self) -> Node:
        """The scan."""
        return self.editor_node.GetSourceVolumeNode()

    @property
    def segmentation_node(self) -> Node:
        """What holds the segments."""
        return self.editor_node.GetSegmentationNode()

    @property
    def is_saved(self) -> bool:
        """Whether nothing has changed since the scene was opened or saved."""
        return self.stamp() == self._saved_at

    def open(self, source: Path | Volume | bytes | None, series: str | None = None) -> None:
        """A scan, a DICOM folder or a scene replaces the present one, unless it cannot be read. None is a phantom."""
        warnings: list[str] = []
        if isinstance(source, bytes):
            self._open_scene(source)
        elif isinstance(source, Path) and source.suffix.lower() == ".mrb" and source.is_file():
            self._open_scene(source.read_bytes(), source.name)
        else:
            with telling(warnings.append):
                scan = read_scan(source, series) if isinstance(source, Path) else source or make_phantom().scan
            self.scene.Clear(0)
            image = add_volume(self.scene, scan, "Scan").GetImageData()
            self.origin = Volume(voxels_of(image).array, scan.ijk_to_ras)
        volume_node = self.volume_node or _scans(self.scene)[0]
        node = self.segmentation_node or self.scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")
        node = node or self.scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Segmentation")
        if not node.GetDisplayNode():
            node.CreateDefaultDisplayNodes()
            node.GetDisplayNode().SetOpacity2DFill(0.25)
        self.editor.logic.SetSegmentationNode(node)
        self.editor.logic.SetSourceVolumeNode(node.GetNodeReference("referenceImageGeometryRef") or volume_node)
        if not self.segments():
            self.add_segment()
        self._keep_a_selection()
        self._app.display_manager.show_volume_in_slice_background(self.volume_node)
        self._app.display_manager.reset_views()
        self.warnings = warnings
        self._saved_at = self.stamp()

    def changes(self) -> dict[str, Any]:
        """All that a user can have changed since `open`."""
        if self._segments_file[0] != (stamp := self._segments_stamp()):
            write = partial(self._write_segmentation, cropped=True)
            self._segments_file = stamp, _content("segmentation", write) if self.segments() else b""
        return {
            "segments": np.frombuffer(self._segments_file[1], np.uint8),
            "selected": self.editor_node.GetSelectedSegmentID(),
            "texts": [(*storage.owner_of(node), node.GetText()) for node in storage.all_nodes(self.segmentation_node)],
        }

    def restore(self, changes: dict[str, Any]) -> None:
        """Put back what `changes` returned."""
        node, reader = self.segmentation_node, slicer.vtkMRMLSegmentationStorageNode()
        node.GetSegmentation().RemoveAllSegments()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, FILE_NAMES["segmentation"])).write_bytes(changes["segments"])
            reader.SetFileName(str(path))
            if len(changes["segments"]) and not reader.ReadData(node):
                raise InputError("The segments cannot be read.")
        for text_node in storage.all_nodes(node):
            self.scene.RemoveNode(text_node)
        for segment_id, role, text in changes["texts"]:
            storage.add_node(node, segment_id, role).SetText(text)
        self.editor_node.SetSelectedSegmentID(changes["selected"])
        node.CreateClosedSurfaceRepresentation()
        restore_surfaces(self.scene)

    def stamp(self) -> object:
        """Differs after each change to the inputs or the segments."""
        return self._segments_stamp(), [node.GetMTime() for node in storage.all_nodes(self.segmentation_node)]

    def save(self, kind: str) -> bytes:
        """The content of one of `FILE_NAMES`."""
        writers = {"scene": self._write_scene, "segmentation": self._write_segmentation, "mesh": self._write_mesh}
        return _content(kind, writers[kind])

    def segments(self) -> list[dict[str, str]]:
        """The ID, name and colour of each, as the page lists them."""
        segmentation = self.segmentation_node.GetSegmentation()
        segments = {segment_id: segmentation.GetSegment(segment_id) for segment_id in segmentation.GetSegmentIDs()}
        return [
            {"id": key, "name": s.GetName(), "colour": "#" + bytes(round(255 * part) for part in s.GetColor()).hex()}
            for key, s in segments.items()
        ]

    def add_segment(self) -> None:
        """An empty one in a new colour, which becomes the selected one."""
        if self.segments():
            self.editor.save_state()
        colour = colorsys.hsv_to_rgb((0.97 + 0.382 * len(self.segments())) % 1, 0.55, 0.9)
        self.editor_node.SetSelectedSegmentID(self.segmentation_node.GetSegmentation().AddEmptySegment("", "", colour))

    def rename_segment(self, segment_id: str, name: str) -> None:
        """Any text is a name."""
        self.segmentation_node.GetSegmentation().GetSegment(segment_id).SetName(name)

    def remove_segment(self) -> None:
        """The selected one. `undo` brings it back."""
        self.editor.save_state()
        self.segmentation_node.RemoveSegment(self.editor_node.GetSelectedSegmentID() or "")
        self._keep_a_selection()

    def undo(self) -> None:
        """Take back the last change to the segments."""
        self.editor.logic.Undo()
        self._keep_a_selection()

    def redo(self) -> None:
        """Repeat what `undo` took back."""
        self.editor.logic.Redo()
        self._keep_a_selection()

    def _keep_a_selection(self) -> None:
        ids = self.segmentation_node.GetSegmentation().GetSegmentIDs()
        if ids and self.editor_node.GetSelectedSegmentID() not in ids:
            self.editor_node.SetSelectedSegmentID(ids[0])

    def _open_scene(self, content: bytes, name: str = "The scene") -> None:
        """Slicer can tell whether a scene holds a scan only by loading it. If it does not, the work comes back."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                with zipfile.ZipFile(io.BytesIO(content)) as bundle:
                    check_unpacked_size(bundle, MOST_SCENE_BYTES)
                    bundle.extractall(folder)
                description = sorted(Path(folder).rglob("*.mrml"))[0]
            except DAMAGE as error:
                raise InputError(f"{name} is damaged or is not a Slicer scene. Open another copy.") from error
            earlier = (self.origin, self.changes()) if self.segmentation_node else None
            self.scene.Clear(0)
            self.scene.SetURL(str(description))
            self.scene.SetRootDirectory(str(description.parent))
            if not self.scene.Import(None) or not _scans(self.scene):
                if earlier:
                    self.open(earlier[0])
                    self.restore(earlier[1])
                raise InputError(f"{name} holds no scan that can be read. Open a scene with a CT or MR volume.")
        restore_surfaces(self.scene)
        self.origin = content

    def _write_scene(self, path: str) -> bool:
        written = bool(self.scene.WriteToMRB(path))
        if written:
            self._saved_at = self.stamp()
        return written

    def _write_segmentation(self, path: str, cropped: bool = False) -> bool:
        writer = slicer.vtkMRMLSegmentationStorageNode()
        writer.SetFileName(path)
        writer.SetCropToMinimumExtent(cropped)
        return bool(writer.WriteData(self.segmentation_node))

    def _write_mesh(self, path: str) -> bool:
        self.segmentation_node.CreateClosedSurfaceRepresentation()
        segment = self.segmentation_node.GetSegmentation().GetSegment(self.editor_node.GetSelectedSegmentID() or "")
        if not segment or not (mesh := segment.GetRepresentation(CLOSED_SURFACE)) or not mesh.GetNumberOfPoints():
            raise InputError("The selected segment is empty. Apply the preview first.")
        write_stl(mesh, path, to_world(self.segmentation_node))
        return True

    def _segments_stamp(self) -> object:
        segments, segmentation = self.segments(), self.segmentation_node.GetSegmentation()
        labelmaps = [segmentation.GetSegmentRepresentation(segment["id"], LABELMAP) for segment in segments]
        return segments, [labelmap.GetMTime() for labelmap in labelmaps if labelmap]


def _content(kind: str, write: Callable[[str], bool]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, FILE_NAMES[kind])
        if not write(str(path)):
            raise InputError(f"The {kind} could not be saved. Free some disk space and try again.")
        return path.read_bytes()


def _scans(scene: Any) -> list[Node]:
    nodes = nodes_of(scene, "vtkMRMLScalarVolumeNode")
    return [node for node in nodes if node.GetImageData() and not node.IsA("vtkMRMLLabelMapVolumeNode")]
