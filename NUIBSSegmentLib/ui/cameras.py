"""The cameras of the 3D views."""

from __future__ import annotations

import numpy as np

from ..image.volume import transform
from ..scene.mrml import Node, nodes_of, to_world


def bring_into_sight(model_node: Node) -> None:
    """Move each camera that misses the model's middle onto it. Slicer's start at the origin, far from most scans."""
    middle = transform(to_world(model_node), model_node.GetPolyData().GetCenter())
    for node in nodes_of(model_node.GetScene(), "vtkMRMLCameraNode"):
        camera, planes = node.GetCamera(), [0.0] * 24
        camera.GetFrustumPlanes(1, planes)
        if (np.reshape(planes, (6, 4))[:4] @ [*middle, 1] < 0).any():
            node.SetPosition(middle + camera.GetPosition() - camera.GetFocalPoint())
            node.SetFocalPoint(middle)
            node.ResetClippingRange()
