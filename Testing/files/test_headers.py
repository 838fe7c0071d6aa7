"""What the headers of NIfTI, NRRD, MetaImage and markups files say of places, units and labels."""

import gzip
import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from NUIBSSegmentLib import InputError, Volume
from NUIBSSegmentLib.errors import InputWarning
from NUIBSSegmentLib.files.curves import read_contours
from NUIBSSegmentLib.files.labels import read_labels

pytestmark = pytest.mark.quick
VOXELS = np.random.default_rng(0).integers(0, 3, (4, 5, 6), np.uint8)
SCAN = Volume(VOXELS, [[-1, 0, 0, -10], [0, -1, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
TURNED = np.vstack([np.c_[Rotation.from_euler("x", 0.3).as_matrix() * [1, 1, 2], [5, 6, 7]], [0, 0, 0, 1]])
SHEARED = np.array([[-1, 0, 0, 5], [0, -1, 0.6, 6], [0, 0, 2, 7], [0, 0, 0, 1]])


def assert_reads(path):
    read = Volume.read(path)
    assert read.matches(SCAN) and np.array_equal(read.array, VOXELS)


def write_forms(path, sform, qform_code, sform_code):
    image = nibabel.Nifti1Image(VOXELS.T, None)
    image.header.set_qform(SCAN.ijk_to_ras, qform_code)
    image.header.set_sform(sform, sform_code)
    image.to_filename(path)


def read_as_in_slicer(path, scene):
    import slicer

    from NUIBSSegmentLib.scene.mrml import voxels_of

    node, storage = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    node.GetIJKToRASMatrix(matrix := vtkMatrix4x4())
    in_slicer = Volume(voxels_of(node.GetImageData()).array, np.reshape(matrix.GetData(), (4, 4))).upright()
    scan = Volume.read(path)
    assert scan.upright().matches(in_slicer) and np.array_equal(scan.upright().array, in_slicer.array)
    return scan


@pytest.mark.filterwarnings("ignore::NUIBSSegmentLib.errors.InputWarning")
@pytest.mark.parametrize(
    ("sform", "qform_code", "sform_code"),
    [(TURNED, q, s) for q in (0, 1, 2) for s in (0, 1, 2, 4)]
    + [(SHEARED, q, s) for q in (1, 2) for s in (1, 2)]
    + [(TURNED + np.diag([1e-3, 0, 0], 1), 1, 1)]
    + [(TURNED * [1, 1, 1.5, 1], q, 1) for q in (0, 1)],
)
def test_a_nifti_scan_lies_where_slicer_puts_it_and_its_mask_keeps_both_forms(
    a_scene, tmp_path, sform, qform_code, sform_code
):
    write_forms(path := tmp_path / "scan.nii", sform, qform_code, sform_code)
    scan = read_as_in_slicer(path, a_scene)
    scan.filled(VOXELS > 0).write(mask := tmp_path / "mask.nii.gz")
    assert Volume.read(mask).matches(scan)
    np.testing.assert_allclose(nibabel.load(mask).affine, nibabel.load(path).affine, atol=1e-6)


def test_a_negative_voxel_size_mirrors_its_axis_as_in_slicer(a_scene, tmp_path):
    SCAN.write(path := tmp_path / "scan.nii")
    path.write_bytes(path.read_bytes()[:84] + np.float32(-1).tobytes() + path.read_bytes()[88:])
    with pytest.warns(InputWarning, match="negative size"):
        read_as_in_slicer(path, a_scene)


def test_the_mask_of_a_scan_with_only_a_sheared_sform_keeps_it(tmp_path):
    write_forms(tmp_path / "scan.nii", SHEARED, 0, 2)
    Volume.read(tmp_path / "scan.nii").filled(VOXELS > 0).write(tmp_path / "mask.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "mask.nii").affine, SHEARED, atol=1e-6)


@pytest.mark.parametrize(
    ("unit", "nifti_unit", "per_mm"), [("um", "micron", 1000), ("m", "meter", 0.001), ("cm", None, 0.1)]
)
def test_stated_units_are_honoured(tmp_path, unit, nifti_unit, per_mm):
    x, y, z, one, two = (f"{per_mm * length:g}" for length in (10, 20, 30, 1, 2))
    headers = {
        "scan.nrrd": "NRRD0004\ntype: uchar\ndimension: 3\nspace: LPS\nsizes: 6 5 4\nencoding: raw\n"
        f"space origin: ({x},{y},{z})\n"
        f'space directions: ({one},0,0) (0,{one},0) (0,0,{two})\nspace units: "{unit}" "{unit}" "{unit}"\n\n',
        "scan.mha": f"NDims = 3\nDimSize = 6 5 4\nElementType = MET_UCHAR\nOffset = {x} {y} {z}\n"
        f"ElementSpacing = {one} {one} {two}\nDistanceUnits = {unit}\nElementDataFile = LOCAL\n",
    }
    for name, header in headers.items():
        (tmp_path / name).write_bytes(header.encode() + VOXELS.tobytes())
        assert_reads(tmp_path / name)
    (tmp_path / "odd.nrrd").write_bytes(headers["scan.nrrd"].replace(f'"{unit}"', '"px"').encode() + VOXELS.tobytes())
    with pytest.raises(InputError, match="lengths in 'px'"):
        Volume.read(tmp_path / "odd.nrrd")
    if nifti_unit:
        image = nibabel.Nifti1Image(VOXELS.T, np.diag([per_mm] * 3 + [1]) @ SCAN.ijk_to_ras)
        image.header.set_xyzt_units(nifti_unit, "sec")
        image.to_filename(tmp_path / "scan.nii")
        assert_reads(tmp_path / "scan.nii")


@pytest.mark.parametrize(
    "header",
    [
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 6 5 4\nencoding: raw\n\n",
        "NDims = 3\nDimSize = 6 5 4\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n",
    ],
)
def test_an_assumed_spacing_is_told(tmp_path, header):
    (tmp_path / "scan").write_bytes(header.encode() + VOXELS.tobytes())
    with pytest.warns(InputWarning, match="1 mm is assumed"):
        assert np.array_equal(Volume.read(tmp_path / "scan").array, VOXELS)


@pytest.mark.parametrize("written", [".nii", ".nii.gz", ".nrrd"])
def test_content_decides_and_not_the_name_or_a_namesake(tmp_path, written):
    SCAN.write(source := tmp_path / f"source{written}")
    SCAN.filled(VOXELS * 0).write(tmp_path / "scan.nii")
    for name in ("scan.nii.gz", "other.nii", "scan.nrrd", "scan.mha", "scan.dcm", "scan"):
        (tmp_path / name).write_bytes(source.read_bytes())
        assert_reads(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.tif", "TIFF"), ("a.vtk", "VTK"), ("a.gipl", "GIPL"), ("a.mrc", "MRC"), ("a.mnc", "MINC"), ("a.h5", "HDF5")],
)
def test_what_else_itk_opens_is_refused_by_name(tmp_path, name, cause):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), tmp_path / name)
    with pytest.raises(InputError, match=f"{cause}.* format, which is not read"):
        Volume.read(tmp_path / name)


def test_whole_files_that_cannot_be_read_are_not_called_damaged(tmp_path):
    nibabel.AnalyzeImage(VOXELS, np.eye(4)).to_filename(tmp_path / "old.hdr")
    SCAN.write(tmp_path / "scan.nrrd")
    (tmp_path / "scan.nrrd.gz").write_bytes(gzip.compress((tmp_path / "scan.nrrd").read_bytes()))
    np.savez(tmp_path / "scan.npz", VOXELS)
    (tmp_path / "scan.rec").write_bytes(VOXELS.tobytes())
    causes = {
        "old.hdr": "Analyze",
        "old.img": "Analyze",
        "scan.nrrd.gz": "gzipped",
        "scan.npz": "ZIP",
        "scan.rec": ".rec",
    }
    for header, voxels in (("a.nhdr", "a.raw"), ("b.mhd", "b.raw"), ("c.hdr", "c.img")):
        sitk.WriteImage(sitk.GetImageFromArray(VOXELS), tmp_path / header)
        (tmp_path / voxels).unlink()
        causes[header] = f"{voxels} are missing"
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause) as refusal:
            Volume.read(tmp_path / name)
        assert "is damaged" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_a_scrambled_nifti_header_is_read_or_refused(tmp_path):
    SCAN.write(path := tmp_path / "scan.nii")
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(500):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.choice(np.r_[40:56, 70:124, 252:328], 3)] = rng.choice([0, 1, 7, 127, 128, 255], 3)
        path.write_bytes(content.tobytes())
        try:
            scan = Volume.read(path)
        except InputError:
            refused += 1
        else:
            scan.filled(scan.array > 0).write(tmp_path / "mask.nii")
    assert 0 < refused < 500


@pytest.mark.parametrize("stored_as", [np.uint8, np.int16, np.float32])
def test_labels_that_nibabel_scaled_are_whole_but_probabilities_are_not(tmp_path, stored_as):
    nibabel.Nifti1Image(VOXELS.T * 1.0, SCAN.ijk_to_ras, dtype=stored_as).to_filename(tmp_path / "labels.nii")
    _, labels = read_labels(tmp_path / "labels.nii")
    assert np.array_equal(sum(value * label.mask.over(SCAN.box) for value, label in labels.items()), VOXELS)
    SCAN.filled(VOXELS / 2.5).write(tmp_path / "chances.nii")
    with pytest.raises(InputError, match="not a label image"):
        read_labels(tmp_path / "chances.nii")


@pytest.mark.parametrize(
    ("units", "per_mm"),
    [("mm", 1), ("um", 1000), (["mm", "UCUM", "millimeter"], 1), (["cm", "UCUM", "centimeter"], 0.1)],
)
def test_markups_in_all_that_the_schema_allows(tmp_path, units, per_mm):
    corners_lps = np.array([[11, 21, 32], [14, 21, 32], [14, 23, 32], [11, 23, 32]])
    points = [{"position": position} for position in (corners_lps * per_mm).tolist()]
    points[1]["positionStatus"], points[2]["positionStatus"] = "defined", "preview"
    points += [{"position": [0, 0, 0], "positionStatus": status} for status in ("undefined", "missing")]
    points += [{"position": "", "positionStatus": "undefined"}, {"label": "not placed"}]
    markups = [{"type": "Fiducial"}, {"type": "ClosedCurve", "coordinateUnits": units, "controlPoints": points}]
    (path := tmp_path / "curve.mrk.json").write_text(json.dumps({"markups": markups}))
    ((_, (curve,)),) = read_contours([path], SCAN, "linear")
    np.testing.assert_allclose(curve[::10], corners_lps * [-1, -1, 1])
    points[1]["positionStatus"] = "Defined"
    path.write_text(json.dumps({"markups": markups}))
    with pytest.raises(InputError, match="unknown status 'Defined'"):
        read_contours([path], SCAN)
