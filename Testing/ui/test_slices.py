"""Which way up a turned view shows the patient."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.stage import slice_view

from NUIBSSegmentLib.image.plane import Plane
from NUIBSSegmentLib.scene.mrml import from_matrix, to_matrix
from NUIBSSegmentLib.ui.slices import ORIENTATIONS, TurnedView

LEFT, ANTERIOR, POSTERIOR, SUPERIOR = [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1]
RIGHT_AND_UP = np.array([[POSTERIOR, SUPERIOR], [LEFT, SUPERIOR], [LEFT, ANTERIOR]])
"""Of the screen, as radiologists read a plane across each axis of RAS."""


def axes_after_turning(view, normal):
    view.turn_to(Plane([0, 0, 0], normal), np.zeros(3))
    return from_matrix(view.node.GetSliceToRAS())[:3, :3].T


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_turned_view_shows_the_patient_as_radiologists_expect(a_scene, orientation):
    view = TurnedView(slice_view(a_scene, orientation).node)
    for normal in np.vstack([np.eye(3), -np.eye(3), np.random.default_rng(0).normal(size=(100, 3))]):
        axes, unit = axes_after_turning(view, normal), normal / np.linalg.norm(normal)
        assert abs(axes[2] @ unit) == pytest.approx(1)
        cosines = (axes[:2] * RIGHT_AND_UP[np.abs(normal).argmax()]).sum(1)
        assert cosines.min() >= np.abs(unit).max() - 1e-6  # each has turned no further than the plane is tilted


def test_a_view_that_the_user_has_spun_stays_so_on_planes_of_its_kind(a_scene):
    node, spun = slice_view(a_scene, "Axial").node, np.eye(4)
    spun[:3, :3] = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    node.GetSliceToRAS().DeepCopy(to_matrix(spun))
    assert np.allclose(axes_after_turning(TurnedView(node), [0, 0, -1]), spun[:3, :3].T)
