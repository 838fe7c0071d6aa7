import gzip
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from NUIBSSegmentLib import InputError, Volume
from NUIBSSegmentLib.image.crop import Crop
from NUIBSSegmentLib.image.labels import read_labels


def random_volume(seed):
    rng = np.random.default_rng(seed)
    ijk_to_ras = np.eye(4)
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    ijk_to_ras[:3] = np.c_[turn * rng.uniform(0.4, 5, 3) * rng.choice([-1, 1], 3), rng.normal(0, 100, 3)]
    return Volume(rng.integers(-1000, 1000, rng.integers(2, 9, 3), np.int16), ijk_to_ras)


@given(st.integers(0, 10_000), st.sampled_from([".nii", ".nii.gz", ".nrrd", ".NII.GZ", ".NRRD"]))
def test_a_written_volume_reads_back(tmp_path_factory, seed, ending):
    volume, path = random_volume(seed), tmp_path_factory.mktemp("scans") / f"Müller 脑 1.2{ending}"
    volume.write(path)
    read = Volume.read(path)
    assert np.array_equal(read.array, volume.array)
    np.testing.assert_allclose(read.ijk_to_ras, volume.ijk_to_ras, atol=1e-3)


@given(st.integers(0, 10_000))
def test_the_upright_view_has_the_same_voxels_in_the_same_places(seed):
    volume = random_volume(seed)
    upright = volume.upright()
    voxels = volume.nearest_voxels(upright.to_ras(upright.box.voxels()))
    assert np.array_equal(volume.array[tuple(np.moveaxis(voxels, -1, 0))], upright.array)
    assert (np.diag(upright.ijk_to_ras) > 0).all()
    moved = Crop.of_mask(volume.array > 600).moved(volume, upright)
    assert np.array_equal(moved.over(upright.box), upright.array > 600)


@pytest.mark.parametrize(
    ("array", "matrix"),
    [(np.zeros((4, 4)), np.eye(4)), (np.zeros((4, 4, 4)), np.eye(3)), (np.zeros((4, 4, 4)), np.diag([1, 0, 1, 1]))],
)
def test_an_unusable_volume_is_refused(array, matrix):
    with pytest.raises(InputError):
        Volume(array, matrix)


def test_a_cut_or_empty_file_is_refused(a_phantom, tmp_path):
    for name in ("scan.nii.gz", "scan.nii", "scan.nrrd"):
        a_phantom.scan.write(path := tmp_path / name)
        for size in (path.stat().st_size // 2, 0):
            path.write_bytes(path.read_bytes()[:size])
            with pytest.raises(InputError, match="cut short"):
                Volume.read(path)


def test_a_cut_file_that_was_compressed_afterwards_is_refused(a_phantom, tmp_path):
    a_phantom.scan.write(tmp_path / "scan.nii")
    (tmp_path / "cut.nii.gz").write_bytes(gzip.compress((tmp_path / "scan.nii").read_bytes()[:100_000]))
    with pytest.raises(InputError, match="cut short"):
        Volume.read(tmp_path / "cut.nii.gz")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n"
    (tmp_path / "huge.nrrd").write_text(header)
    with pytest.raises(InputError, match="limit"):
        Volume.read(tmp_path / "huge.nrrd")


def test_a_4d_file_is_named_as_such(the_shared_folder):
    with pytest.raises(InputError, match="4D"):
        Volume.read(the_shared_folder / "data/files/nibabel_example4d.nii.gz")


def test_a_dicom_series_in_a_subfolder_equals_its_nifti_copy(the_shared_folder):
    dicom = Volume.read(the_shared_folder / "data/files/dicom_mr_series")
    nifti = Volume.read(the_shared_folder / "data/cases/sarcoma_mr/STS_002/image.nii.gz")
    assert dicom.upright().matches(nifti.upright())
    np.testing.assert_allclose(dicom.upright().array, nifti.upright().array, atol=1)


def test_a_dicom_series_with_a_missing_slice_is_refused(the_shared_folder, tmp_path):
    for path in (the_shared_folder / "data/files/dicom_mr_series/image").iterdir():
        if path.name != "000010.dcm":
            shutil.copy(path, tmp_path)
    with pytest.raises(InputError, match="unevenly"):
        Volume.read(tmp_path)


def test_overlapping_segments_are_read_from_their_layers(the_shared_folder):
    _, labels = read_labels(the_shared_folder / "data/files/SegmentationOverlapping.seg.nrrd")
    assert [labels[1].name, labels[8].name] == ["ribs", "overlapping sphere"]
    assert labels[8].mask.box.extent == [16, 64, 61, 109, 16, 30]
    assert labels[5].mask.at(labels[8].mask.voxels()).any()
