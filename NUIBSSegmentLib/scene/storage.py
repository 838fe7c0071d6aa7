"""Archives that are saved with the scene, in text nodes that refer to a segment."""

from __future__ import annotations

import base64
import io
from typing import Any

from ..history.archive import write_archive
from .mrml import Node, nodes_of

ROLE, SEGMENT, SEGMENTATION = "NUIBSSegment.Role", "NUIBSSegment.SegmentID", "NUIBSSegment.Segmentation"


def all_nodes(segmentation_node: Node) -> list[Node]:
    """The oldest first."""
    nodes = nodes_of(segmentation_node.GetScene(), "vtkMRMLTextNode")
    return [node for node in nodes if node.GetNodeReference(SEGMENTATION) is segmentation_node]


def stored_nodes(segmentation_node: Node, segment_id: str, role: str) -> list[Node]:
    return [node for node in all_nodes(segmentation_node) if owner_of(node) == (segment_id, role)]


def owner_of(node: Node) -> tuple[str, str]:
    """The segment's ID, and the role."""
    return node.GetAttribute(SEGMENT), node.GetAttribute(ROLE)


def add_node(segmentation_node: Node, segment_id: str, role: str) -> Node:
    scene = segmentation_node.GetScene()
    node = scene.AddNewNodeByClass("vtkMRMLTextNode", scene.GenerateUniqueName(f"NUIBS {role}"))
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    node.SetAttribute(ROLE, role)
    node.SetAttribute(SEGMENT, segment_id)
    node.SetNodeReferenceID(SEGMENTATION, segmentation_node.GetID())
    return node


def archived(**content: Any) -> io.BytesIO:
    write_archive(file := io.BytesIO(), content)
    return file


def store(node: Node, *archives: io.BytesIO) -> None:
    node.SetText("\n".join(base64.b64encode(archive.getvalue()).decode() for archive in archives))


def fetch(node: Node, number: int) -> io.BytesIO:
    """Empty, which no reader accepts, if the text is damaged."""
    try:
        return io.BytesIO(base64.b64decode(node.GetText().split()[number]))
    except (ValueError, IndexError):
        return io.BytesIO()
