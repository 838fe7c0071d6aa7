from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.interpolate import BSpline
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes
from support.measures import dice, enclosed_mm3, is_closed, vertices
from support.scans import ball, volume_of

from NUIBSSegmentLib import InputError, Plane, Surface, Volume
from NUIBSSegmentLib.image.box import Box
from NUIBSSegmentLib.image.morphology import near_distance_mm
from NUIBSSegmentLib.surface.basis import GridBasis, RidgeSolver
from NUIBSSegmentLib.surface.deform import deform
from NUIBSSegmentLib.surface.fit import fit_field, signed_distance

seeds = st.integers(0, 10_000)


def random_knots(rng, counts):
    return [np.cumsum(rng.uniform(1, 3, count + 4)) - 3 for count in counts]


@given(seeds)
def test_the_separable_fit_equals_the_dense_solution_of_equation_8(seed):
    rng = np.random.default_rng(seed)
    knots = random_knots(rng, rng.integers(4, 8, 3))
    samples = [np.linspace(axis[3] - 0.5, axis[-4] + 0.5, rng.integers(3, 12)) for axis in knots]
    values, ridge = rng.normal(size=[len(axis) for axis in samples]), 10 ** rng.uniform(-4, 0)
    factors = [
        np.nan_to_num([BSpline.basis_element(axis[n : n + 5], False)(at) for n in range(len(axis) - 4)]).T
        for axis, at in zip(knots, samples, strict=True)
    ]
    design = reduce(np.kron, factors)
    dense = np.linalg.solve(design.T @ design + ridge * np.eye(design.shape[1]), design.T @ values.ravel())
    separable = RidgeSolver(GridBasis(knots, samples, float), ridge).solve(values)
    np.testing.assert_allclose(separable.ravel(), dense, atol=1e-7)


@given(seeds)
def test_adding_knots_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 9, 3)
    surface = Surface(volume_of(np.zeros((9, 9, 9))), random_knots(rng, counts), rng.normal(size=counts))
    low = rng.integers(-15, 25, 3)
    finer = surface.covering(Box(low, low + rng.integers(1, 12, 3)), rng.uniform(1, 3))
    positions = rng.uniform(-5, 20, (500, 3))
    np.testing.assert_allclose(finer.at(positions), surface.at(positions), atol=1e-5)


@given(seeds)
def test_the_banded_distance_equals_the_exact_one_within_its_band(seed):
    rng = np.random.default_rng(seed)
    mask, spacing_mm = rng.random((8, 12, 10)) < 0.02, rng.uniform(0.5, 3, 3)
    mask[4, 4, 4] = True
    exact = np.minimum(ndimage.distance_transform_edt(~mask, spacing_mm), 4)
    np.testing.assert_allclose(near_distance_mm(mask, spacing_mm, 4), exact, atol=0.01)


def test_a_cube_deforms_into_two_separate_objects():
    shape = (40, 40, 64)
    objects = ball(shape, (20, 20, 18), 10) | ball(shape, (20, 20, 46), 9)
    cube = np.zeros(shape, bool)
    cube[8:32, 8:32, 20:44] = True
    grid = volume_of(cube)
    start = fit_field(grid, grid.box.axes(), signed_distance(cube, grid.spacing_mm), np.full(3, 24), uniform=True)
    assert ndimage.label(start.to_mask(grid))[1] == 1
    scores = np.where(objects, np.float32(1), np.float32(-1))
    result = deform(start, grid.box.axes(), scores, steps=40, step_size=0.25, dirac_width=1).to_mask(grid)
    assert ndimage.label(result)[1] == 2
    assert dice(result, objects) > 0.97


def test_knots_gather_where_the_shape_is_complex():
    k, j, i = np.indices((100, 36, 36))
    ribbed_at_one_end = np.hypot(j - 18, i - 18) < 10 + 3 * np.sin(k * 0.9) * (k > 65)
    mask = volume_of(ribbed_at_one_end)
    adaptive, uniform = Surface.fit(mask, 30), Surface.fit(mask, 30, uniform=True)
    assert np.count_nonzero(adaptive.knots[0] > 65) > 1.3 * np.count_nonzero(uniform.knots[0] > 65)
    errors = [np.count_nonzero(surface.to_mask(mask) != mask.array) for surface in (adaptive, uniform)]
    assert errors[0] < 0.8 * errors[1]


def test_thin_branches_survive_by_default(the_shared_folder):
    vein = Volume.read(the_shared_folder / "data/shapes/right_hepatic_vein.nii.gz")
    surface = Surface.fit(vein)
    fitted = surface.to_mask(vein)
    assert dice(fitted, vein.array > 0) >= 0.99
    assert ndimage.distance_transform_edt(~fitted)[vein.array > 0].max() <= 2
    assert surface.coefficients.size <= 0.15 * vein.array.size


@pytest.mark.parametrize(("radius_mm", "tolerance"), [(20, 0.02), (8, 0.02), (3, 0.04)])
def test_mesh_mask_and_true_volume_agree(radius_mm, tolerance):
    mask = volume_of(ball((50, 50, 50), (24.3, 25.6, 24.9), radius_mm))
    surface = Surface.fit(mask)
    volumes = [enclosed_mm3(surface.to_mesh()), surface.to_mask(mask).sum(), 4 / 3 * np.pi * radius_mm**3]
    assert max(volumes) / min(volumes) < 1 + tolerance


def test_a_thin_tube_keeps_its_volume():
    k, j, i = np.indices((60, 30, 30))
    mask = volume_of(np.hypot(j - 8 - 0.23 * k, i - 10 - 0.11 * k) < 1.6)
    assert enclosed_mm3(Surface.fit(mask).to_mesh()) == pytest.approx(np.pi * 1.6**2 * 60, rel=0.04)


@pytest.mark.parametrize("centre_mm", [(30, 30, 30), (31.3, 29.6, 30.2), (32, 30.5, 29)])
def test_thick_slices_leave_no_staircase(centre_mm):
    spacing_mm = (4, 1, 1)
    mask = ball((16, 60, 60), centre_mm, 20, spacing_mm)
    ours = vertices(Surface.fit(volume_of(mask, spacing_mm)).to_mesh())[:, ::-1]
    cubes = marching_cubes(mask, 0.5, spacing=spacing_mm)[0]
    ours_mm, cubes_mm = (np.abs(np.linalg.norm(points - centre_mm, axis=1) - 20) for points in (ours, cubes))
    assert ours_mm.mean() <= cubes_mm.mean() / 2
    assert np.quantile(ours_mm, 0.95) <= np.quantile(cubes_mm, 0.95) / 2


@pytest.mark.parametrize("handedness", [1, -1])
def test_the_mesh_is_closed_and_faces_outwards_where_the_structure_leaves_the_scan(handedness):
    mask = Volume(ball((20, 30, 30), (0, 15, 27), 12), np.diag([handedness, 1, 1, 1]))
    mesh = Surface.fit(mask).to_mesh()
    assert is_closed(mesh)
    assert enclosed_mm3(mesh) == pytest.approx(mask.array.sum(), rel=0.02)
    assert vertices(mesh)[:, 2].min() == pytest.approx(-0.5, abs=0.02)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (90, 0, 180), (20, 35, 10)])
def test_the_mask_on_any_grid_is_the_splines_own(degrees):
    surface = Surface.fit(volume_of(ball((15, 30, 30), (15, 15, 15), 10, (2, 1, 1)), (2, 1, 1)))
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * 0.5
    ijk_to_ras[:3, 3] = 15 - ijk_to_ras[:3, :3] @ [24.2, 24.2, 24.2]
    fine = Volume(np.zeros((50, 50, 50)), ijk_to_ras)
    points = fine.to_ras(fine.box.voxels().reshape(-1, 3))
    mask = surface.to_mask(fine).ravel()
    assert np.count_nonzero(mask != (surface.evaluate(points) > 0)) <= 2
    assert dice(mask, np.linalg.norm(points - 15, axis=1) < 10) > 0.97


@given(seeds)
def test_any_mask_fits_also_with_fewer_voxels_than_splines(seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=rng.integers(1, 16, 3)), 1.5)
    mask = volume_of(field >= np.quantile(field, rng.uniform(0, 1)), tuple(rng.uniform(0.5, 4, 3)))
    for splines in (None, 30):
        surface = Surface.fit(mask, splines)
        assert dice(surface.to_mask(mask), mask.array) >= 0.98
        assert is_closed(surface.to_mesh())


def test_an_empty_mask_gives_an_empty_surface():
    mask = volume_of(np.zeros((5, 5, 5), bool))
    surface = Surface.fit(mask)
    assert not surface.to_mask(mask).any()
    assert surface.to_mesh().GetNumberOfPoints() == 0
    assert surface.handles().shape == (0, 3)


def test_too_few_splines_are_refused():
    with pytest.raises(InputError, match="at least 4"):
        Surface.fit(volume_of(np.ones((5, 5, 5), bool)), splines=3)


def test_handles_lie_on_the_surface_and_apart():
    handles = Surface.fit(volume_of(ball((50, 50, 50), (25, 25, 25), 20))).handles()
    assert 12 <= len(handles) <= 60
    np.testing.assert_allclose(np.linalg.norm(handles - 25, axis=1), 20, atol=0.3)
    assert np.sort(np.linalg.norm(handles[:, None] - handles, axis=2))[:, 1].min() > 4


def test_a_section_of_a_hollow_ball_is_two_circles():
    shell = ball((40, 40, 40), (20, 20, 20), 15) & ~ball((40, 40, 40), (20, 20, 20), 7)
    curves = Surface.fit(volume_of(shell)).section(Plane([20, 20, 20], [1, 2, 3]))
    radii = sorted((np.linalg.norm(curve - 20, axis=1) for curve in curves), key=np.mean)
    assert len(radii) == 2
    np.testing.assert_allclose(radii[0], 7, atol=0.5)
    np.testing.assert_allclose(radii[1], 15, atol=0.5)
