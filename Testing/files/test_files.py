"""Files as hospitals and other programs write them."""

import gzip
import json
import shutil
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support.inputs import circle, line
from support.measures import dice
from support.processes import run_python
from support.scans import ball, scan_of, write_dicom

from NUIBSSegmentLib import InputError, Segmenter, Volume
from NUIBSSegmentLib.cli.main import main
from NUIBSSegmentLib.errors import InputWarning
from NUIBSSegmentLib.files.curves import read_contours
from NUIBSSegmentLib.files.labels import read_labels
from NUIBSSegmentLib.files.reading import read_scan
from NUIBSSegmentLib.image.volume import is_sheared

SHAPE = 20, 48, 48
IN_VIEW = np.broadcast_to(ball((1, 48, 48), (0, 23.5, 23.5), 22), SHAPE)
BODY, LESION = (ball(SHAPE, (20, 24, 24), radius_mm, (2, 1, 1)) for radius_mm in (19, 12))
HOUNSFIELD = np.where(IN_VIEW, scan_of(LESION).array - 1000 * ~BODY, -1024).clip(-1024).round().astype(np.int16)
AXES = {
    "plain": np.diag([-1, -1, 2]),
    "flipped": np.diag([1, 1, 2]),
    "left-handed": np.diag([1, -1, 2]),
    "oblique": Rotation.from_euler("xyz", [20, -35, 10], degrees=True).as_matrix() * [1, 1, 2],
    "sheared": [[-1, 0, 0], [0, -1, 0.6], [0, 0, 2]],
}


def ct(axes="plain", array=HOUNSFIELD):
    return Volume(array, np.vstack([np.c_[AXES[axes], [30, -20, 100]], [0, 0, 0, 1]]))


def segmented(scan):
    segmenter = Segmenter(scan)
    segmenter.add_stroke(line((10, 24, 16), (10, 24, 32)))
    segmenter.add_stroke(line((10, 8, 18), (10, 8, 30)), foreground=False)
    return segmenter.update().mask


def assert_same(read, scan):
    assert read.matches(scan)
    assert np.array_equal(read.array, scan.array)


def as_itk(scan, tmp_path):
    scan.write(tmp_path / "source.nrrd")
    return sitk.ReadImage(tmp_path / "source.nrrd")


def write_nifti(scan, path, qform_code):
    """With the matrix as the sform, whatever its shear, which is how nibabel and dcm2niix store it."""
    (ct(array=scan.array) if is_sheared(scan.ijk_to_ras) else scan).write(path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<hh", content, 252, qform_code, 2)
    struct.pack_into("<12f", content, 280, *scan.ijk_to_ras[:3].ravel())
    path.write_bytes(content)


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("kind", ["nii", "nii without qform", "nrrd", "nhdr", "mha", "mhd", "dicom"])
def test_every_format_keeps_any_axes(tmp_path, kind, axes):
    scan, path = ct(axes), tmp_path / f"Müller 脑 1.{kind.split()[0]}"
    if kind == "dicom":
        write_dicom(scan, path)
    elif kind.startswith("nii"):
        write_nifti(scan, path, qform_code=int(kind == "nii" and axes != "sheared"))
    else:
        sitk.WriteImage(as_itk(scan, tmp_path), plain := tmp_path / f"plain.{kind}")
        plain.rename(path)
    read = read_scan(path)
    assert read.upright().matches(scan.upright())
    assert np.array_equal(read.upright().array, scan.upright().array)


@pytest.mark.parametrize("ending", [".NII", ".NII.GZ", ".NII.gz", ".Nii", ".NRRD", ".MHA", ".Mha", ".MHD"])
def test_the_case_of_an_ending_does_not_matter(tmp_path, ending):
    sitk.WriteImage(as_itk(ct(), tmp_path), written := tmp_path / f"written{ending.lower()}")
    assert_same(read_scan(written.rename(tmp_path / f"SCAN{ending}")), ct())


@pytest.mark.parametrize("name", ["frame.nii.gz", "frame.nrrd", "frame.mha"])
def test_a_4d_file_with_one_frame_is_that_frame(tmp_path, name):
    sitk.WriteImage(sitk.JoinSeries([as_itk(ct("oblique"), tmp_path)]), tmp_path / name)
    assert_same(read_scan(tmp_path / name), ct("oblique"))


@pytest.mark.parametrize(
    "array",
    [
        *(HOUNSFIELD.astype(kind) for kind in (np.int32, np.int64, np.float32, np.float64, ">i2")),
        *((HOUNSFIELD + 1024).astype(kind) for kind in (np.uint16, np.uint32, np.uint64)),
        *(np.where(IN_VIEW, HOUNSFIELD, padding) for padding in (-2000, -3024, -32768, np.nan, -np.inf)),
    ],
    ids=lambda array: f"{array.dtype} with {array[0, 0, 0]}",
)
def test_voxel_types_and_padding_give_the_clean_scans_result(tmp_path, array):
    ct(array=array).write(tmp_path / "scan.nrrd")
    clean = segmented(ct())
    assert dice(clean, LESION) > 0.9
    assert dice(segmented(read_scan(tmp_path / "scan.nrrd")), clean) > 0.995
    assert dice(segmented(ct(array=array)), clean) > 0.995


def test_a_sheared_scan_is_segmented_in_place(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_dicom(scan := ct("sheared"), tmp_path / "tilted")
    Volume(ball(SHAPE, (20, 24, 24), 7, (2, 1, 1)), scan.ijk_to_ras).write("strokes.nrrd")
    for output in ("mask.nrrd", "mask.nii.gz"):
        assert main(["segment", "tilted", "--strokes", "strokes.nrrd", "-o", output]) == (output != "mask.nrrd")
    assert "shear" in capsys.readouterr().err
    assert Volume.read("mask.nrrd").matches(scan)
    assert dice(Volume.read("mask.nrrd").array > 0, LESION) > 0.9


@pytest.mark.parametrize("options", [{"slope": 0.5}, {"slope": [1] + [0.25] * 19}, {"compressed": True}], ids=str)
def test_dicom_slopes_and_compression(tmp_path, options):
    fractions = np.reshape(options.get("slope", 1), (-1, 1, 1)) % 1
    write_dicom(scan := ct(array=HOUNSFIELD + fractions), tmp_path, **options)
    assert_same(read_scan(tmp_path), scan)


def test_what_is_exported_beside_a_dicom_series_is_left_alone(tmp_path, capfd):
    write_dicom(ct(), tmp_path / "study 1/série")
    write_dicom(ct(array=HOUNSFIELD[:2]), tmp_path / "study 1", "1.2.2", extra={"0008|0008": r"ORIGINAL\X\LOCALIZER"})
    write_dicom(ct(array=HOUNSFIELD[:1]), tmp_path / "study 1/série", "1.2.3")
    (tmp_path / "README.TXT").write_text("Open viewer.exe")
    (tmp_path / "study 1/série/.DS_Store").write_bytes(bytes(range(256)))
    assert_same(read_scan(tmp_path), ct())
    assert capfd.readouterr().err == ""


def test_several_dicom_series_are_named(tmp_path):
    for number, phase in enumerate(["arterial", "venous"]):
        write_dicom(ct(), tmp_path, f"1.2.{number}", extra={"0008|103e": phase})
    with pytest.raises(InputError, match="2 DICOM series.*arterial.*venous"):
        read_scan(tmp_path)


@pytest.mark.parametrize("height", [0, 7, 19])
def test_a_copied_dicom_slice_counts_once_and_a_cut_one_is_refused(tmp_path, height):
    write_dicom(ct(), tmp_path)
    one = tmp_path / sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path))[height]
    copy = shutil.copy(one, tmp_path / "copy.dcm")
    assert_same(read_scan(tmp_path), ct())
    copy.unlink()
    whole = one.read_bytes()
    for length in (len(whole) - 1000, 700, 400, 140):
        one.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            read_scan(tmp_path)


def test_a_dicom_series_with_a_missing_slice_keeps_the_others_in_place(the_shared_folder, tmp_path):
    for path in (the_shared_folder / "data/files/dicom_mr_series/image").iterdir():
        if path.name != "000010.dcm":
            shutil.copy(path, tmp_path)
    with pytest.warns(InputWarning, match="unevenly spaced, 3.27 to 6.54 mm"):
        mended = read_scan(tmp_path)
    whole = read_scan(the_shared_folder / "data/files/dicom_mr_series")
    assert mended.matches(whole)
    assert (np.abs(mended.array - whole.array).max((1, 2)) > 2).sum() == 1


def test_a_dicom_series_in_a_subfolder_equals_its_nifti_copy(the_shared_folder):
    dicom = read_scan(the_shared_folder / "data/files/dicom_mr_series")
    nifti = read_scan(the_shared_folder / "data/cases/sarcoma_mr/STS_002/image.nii.gz")
    assert dicom.upright().matches(nifti.upright())
    np.testing.assert_allclose(dicom.upright().array, nifti.upright().array, atol=1)


def test_public_files_are_read_or_named(the_shared_folder):
    files = the_shared_folder / "data/files"
    assert np.linalg.det(read_scan(files / "nibabel_anatomical.nii").ijk_to_ras) < 0
    assert read_scan(files / "CTChest4.nrrd").spacing_mm.round().tolist() == [10, 3, 3]
    for name, cause in (("nibabel_example4d.nii.gz", "4D"), ("nibabel_example_nifti2.nii.gz", "NIfTI-2")):
        with pytest.raises(InputError, match=cause):
            read_scan(files / name)


def test_overlapping_segments_are_read_from_their_layers(the_shared_folder):
    _, labels = read_labels(the_shared_folder / "data/files/SegmentationOverlapping.seg.nrrd")
    assert [labels[1].name, labels[8].name] == ["ribs", "overlapping sphere"]
    assert labels[8].mask.box.extent == [16, 64, 61, 109, 16, 30]
    assert labels[5].mask.at(labels[8].mask.voxels()).any()


@pytest.mark.parametrize(
    ("image", "name", "cause"),
    [
        (sitk.GetImageFromArray(np.stack([HOUNSFIELD] * 2), False), "frames.nrrd", "4D"),
        (sitk.GetImageFromArray(np.stack([LESION] * 3, -1).astype(np.uint8)), "colour.nii.gz", "colours"),
        (sitk.GetImageFromArray(LESION[10].astype(np.uint8)), "flat.png", "single slice"),
        (sitk.GetImageFromArray(HOUNSFIELD[10:11]), "thin.nrrd", "single slice"),
        (sitk.GetImageFromArray(HOUNSFIELD[10]), "one.dcm", "single slice"),
        (sitk.GetImageFromArray(np.full(SHAPE, 7, np.int16)), "constant.mha", "the value 7"),
        (sitk.GetImageFromArray(np.full(SHAPE, np.nan)), "blank.nrrd", "the value nan"),
        (sitk.GetImageFromArray(HOUNSFIELD.astype(np.complex64)), "complex.nii", "real numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_3d_scan_is_named(tmp_path, image, name, cause):
    sitk.WriteImage(image, tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_a_cut_or_empty_file_is_refused(tmp_path, ending, compressed):
    (folder := tmp_path / "scan").mkdir()
    sitk.WriteImage(as_itk(ct(), tmp_path), path := folder / f"scan{ending}", compressed)
    assert_same(read_scan(path), ct())
    voxels = max(folder.iterdir(), key=lambda file: file.stat().st_size)
    whole = voxels.read_bytes()
    for length in (len(whole) - 200, len(whole) // 2, 0):
        voxels.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            read_scan(path)


def test_damage_within_a_compressed_nifti_file_is_refused(tmp_path):
    ct().write(tmp_path / "scan.nii")
    plain = (tmp_path / "scan.nii").read_bytes()
    flipped = bytearray(gzip.compress(plain))
    flipped[len(flipped) // 2] ^= 1
    for content in (gzip.compress(plain[:50_000]), flipped):
        (tmp_path / "scan.nii.gz").write_bytes(content)
        with pytest.raises(InputError, match="cut short"):
            read_scan(tmp_path / "scan.nii.gz")


def test_a_header_that_claims_too_much_is_refused_within_a_memory_and_a_time_limit(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n"
    )
    (tmp_path / "huge.mha").write_text(
        "NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    ct().write(nifti := tmp_path / "huge.nii")
    nifti.write_bytes(nifti.read_bytes()[:42] + struct.pack("<3h", 9000, 9000, 9000) + nifti.read_bytes()[48:])
    code = """
import pathlib, resource, sys
from NUIBSSegmentLib import InputError, Volume
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        Volume.read(path)
    except InputError as error:
        print(error)
"""
    assert run_python(code, tmp_path).count("claims 729,000,000,000 voxels, and the limit is") == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markups_are_read_however_an_editor_saved_them(tmp_path, encoding, newline):
    plane, points = circle(ct().to_ras([10, 24, 24]), [0, 0, 1], 10, points=8)
    curve = {"type": "ClosedCurve", "name": "Läsion", "coordinateSystem": "RAS"}
    curve["controlPoints"] = [{"position": point.tolist()} for point in points]
    path = tmp_path / "curve.mrk.json"
    path.write_text(json.dumps({"markups": [curve]}, indent=2, ensure_ascii=False), encoding, newline=newline)
    ((read_plane, (read_curve,)),) = read_contours([path], ct())
    assert abs(read_plane.normal @ plane.normal) == pytest.approx(1)
    np.testing.assert_allclose(read_curve[::10], points)
