"""DICOM as scanners, archives and anonymisers write it."""

import gzip
import shutil
from pathlib import Path

import gdcm
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from NUIBSSegmentLib import InputError, Volume
from NUIBSSegmentLib.errors import InputWarning, SeveralSeriesError
from NUIBSSegmentLib.image.volume import is_sheared

pytestmark = pytest.mark.filterwarnings("error::NUIBSSegmentLib.errors.InputWarning")

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
VOXELS = np.random.default_rng(0).integers(0, 1000, (8, 10, 12), np.int16)
SCAN = Volume(VOXELS, [[-0.5, 0, 0, 0], [0, -0.75, 0, 0], [0, 0, 2.5, 0], [0, 0, 0, 1]])
PLANE = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [0.75, 0.5]}


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def write(path, pixels, sop_class=uid.MRImageStorage, **tags):
    data = item(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid(entropy_srcs=[str(path)]), Modality="MR")
    data.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
    data.update({"SeriesInstanceUID": "2.25.1"} | tags)
    data.save_as(path, enforce_file_format=True)


def write_series(folder, name="a", voxels=VOXELS, each=lambda k: {}, **tags):
    for k, pixels in enumerate(voxels):
        write(folder / f"{name}{k}", pixels, **PLANE | {"ImagePositionPatient": [0, 0, 2.5 * k]} | tags | each(k))


def write_enhanced(path, ks, voxels=VOXELS, echoes_ms=None):
    """Every tag is the frame's own, and each frame has another rescale."""
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2.5 * k])],
            PlaneOrientationSequence=[item(ImageOrientationPatient=PLANE["ImageOrientationPatient"])],
            PixelMeasuresSequence=[item(PixelSpacing=PLANE["PixelSpacing"])],
            PixelValueTransformationSequence=[item(RescaleSlope=1 / (1 + k % 2), RescaleIntercept=-k)],
            MREchoSequence=[item(EffectiveEchoTime=echo_ms)],
        )
        for k, echo_ms in zip(ks, echoes_ms or [5] * len(ks), strict=True)
    ]
    stored = np.array([(pixels + k) * (1 + k % 2) for k, pixels in zip(ks, voxels, strict=True)], np.int16)
    write(path, stored, uid.EnhancedMRImageStorage, PerFrameFunctionalGroupsSequence=frames)


def assert_reads(path, series=None, voxels=VOXELS):
    read = Volume.read(path, series)
    assert read.matches(SCAN) and np.array_equal(read.array, voxels) and read.array.dtype == np.int16


@pytest.mark.parametrize("parts", [[[5, 0, 7, 2, 1, 6, 3, 4]], [[7, 5, 3, 1], [0, 2, 4, 6]], [[k] for k in range(8)]])
def test_enhanced_frames_in_one_file_or_several(tmp_path, parts):
    for number, ks in enumerate(parts):
        write_enhanced(tmp_path / f"part {number}", ks, VOXELS[ks])
    assert_reads(tmp_path)
    assert_reads(tmp_path / "part 0")


def test_the_echoes_of_an_enhanced_file_are_told_apart(tmp_path):
    write_enhanced(
        tmp_path / "mr",
        [*range(8)] * 2,
        [*VOXELS[:4], *VOXELS[4:] + 1, *VOXELS[:4] + 1, *VOXELS[4:]],
        [5] * 4 + [9] * 8 + [5] * 4,
    )
    assert_reads(tmp_path, "EchoTime 5")
    assert_reads(tmp_path, "EchoTime 9", VOXELS + 1)


@pytest.mark.parametrize(
    "other",
    [
        {"SeriesInstanceUID": "2.25.10"},
        {"EchoNumbers": 2},
        {"AcquisitionNumber": 2},
        {"TemporalPositionIdentifier": 2},
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"InstanceNumber": 2},
        {"InstanceNumber": 2, "each": lambda k: {"ImagePositionPatient": [0, 0, 2.5 * k + 0.02]}},
        {"AcquisitionNumber": 2, "each": lambda k: {"ImagePositionPatient": [0, 0, 2.5 * k + 5.4]}},
        {"ImageOrientationPatient": [0, 1, 0, 1, 0, 0], "InstanceNumber": 2},
    ],
    ids=lambda tags: " ".join(tags),
)
def test_several_scans_are_listed_and_a_slices_path_picks_its_own(tmp_path, other):
    first = {"EchoNumbers": 1, "AcquisitionNumber": 1, "TemporalPositionIdentifier": 1, "InstanceNumber": 1}
    write_series(tmp_path, **first, ImageType=["ORIGINAL", "PRIMARY", "M"])
    write_series(tmp_path, "b", VOXELS + 1, **first | {"ImageType": ["ORIGINAL", "PRIMARY", "M"]} | other)
    with pytest.raises(SeveralSeriesError) as listed:
        Volume.read(tmp_path)
    assert [choice.endswith(", 8 slices") for choice in listed.value.choices] == [True, True]
    assert_reads(tmp_path, 1)
    assert_reads(tmp_path / "a3")
    assert Volume.read(tmp_path, 2).array.sum() == Volume.read(tmp_path / "b3").array.sum() == (VOXELS + 1).sum()
    with pytest.raises(SeveralSeriesError):
        Volume.read(tmp_path, 3)


def test_the_slabs_of_one_scan_are_not_acquisitions_to_choose_from(tmp_path):
    write_series(tmp_path, each=lambda k: {"AcquisitionNumber": k // 3})
    assert_reads(tmp_path)


def test_what_lies_beside_a_series_is_known_by_its_content(tmp_path):
    write_series(tmp_path, SliceThickness=None, RescaleSlope=None)
    write(tmp_path / "scout", VOXELS[0], **PLANE, ImagePositionPatient=[0, 0, 30], ImageType=["A", "B", "LOCALIZER"])
    for name in ("rtdose.dcm", "rtplan.dcm", "test-SR.dcm", "liver_1frame.dcm", "SC_rgb_rle.dcm", "rtstruct.dcm"):
        shutil.copy(SAMPLES / name, tmp_path)
    structures = pydicom.dcmread(SAMPLES / "rtstruct.dcm", force=True)
    structures.save_as(tmp_path / "structures", enforce_file_format=True)
    shutil.copy(SAMPLES / "dicomdirtests/DICOMDIR", tmp_path)
    (tmp_path / "notes.dcm").write_text("not DICOM")
    (tmp_path / "a2").rename(tmp_path / "slice.nii.gz")
    (tmp_path / "a3").write_bytes(gzip.compress((tmp_path / "a3").read_bytes()))
    assert_reads(tmp_path)
    assert_reads(tmp_path / "slice.nii.gz")


@pytest.mark.parametrize("decimals", [1, 2])
def test_rounded_positions_are_even_and_give_no_shear(tmp_path, decimals):
    turn = Rotation.from_euler("xy", [17, 29], degrees=True).as_matrix()
    write_series(
        tmp_path,
        ImageOrientationPatient=turn.T[:2].ravel().round(4).tolist(),
        each=lambda k: {"ImagePositionPatient": (0.625 * k * turn[:, 2]).round(decimals).tolist()},
    )
    scan = Volume.read(tmp_path)
    assert np.array_equal(scan.array, VOXELS) and not is_sheared(scan.ijk_to_ras)
    np.testing.assert_allclose(scan.spacing_mm, [0.625, 0.75, 0.5], atol=0.01)


@pytest.mark.parametrize("tilt", [0, 0.25])
def test_uneven_slices_are_resampled_in_place(tmp_path, tilt):
    heights_mm = np.array([0, 4, 8, 12, 13, 14, 15, 16])
    ramp = np.broadcast_to(10 * heights_mm[:, None, None], VOXELS.shape).astype(np.int16)
    write_series(tmp_path, "a", ramp, lambda k: {"ImagePositionPatient": [0, tilt * heights_mm[k], int(heights_mm[k])]})
    with pytest.warns(InputWarning, match="1 to 4 mm apart.*resampled to 1 mm"):
        scan = Volume.read(tmp_path)
    np.testing.assert_allclose(scan.array[:, 0, 0], 10 * np.arange(17), atol=1e-3)
    np.testing.assert_allclose(scan.to_ras([16, 0, 0]), [0, -16 * tilt, 16], atol=1e-6)


def test_slices_that_are_shifted_or_fanned_out_are_refused(tmp_path):
    write_series(tmp_path, each=lambda k: {"ImagePositionPatient": [5 * (k == 3), 0, 2.5 * k]})
    with pytest.raises(InputError, match="shifted against each other"):
        Volume.read(tmp_path)
    write_series(
        tmp_path,
        each=lambda k: {"ImageOrientationPatient": [round(f(k / 9), 6) for f in (np.cos, np.sin)] + [0, 0, 0, 1]},
    )
    with pytest.raises(InputError, match="no parallel stack"):
        Volume.read(tmp_path)


@pytest.mark.parametrize(
    "syntax",
    [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless],
    ids=lambda syntax: syntax.keyword,
)
def test_compressed_pixels(tmp_path, syntax):
    large = np.tile(VOXELS, (1, 4, 4))
    write_series(tmp_path, voxels=large)
    for path in tmp_path.iterdir():
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
        change.SetInput(reader.GetImage())
        change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax
    assert np.array_equal(Volume.read(tmp_path).array, large)


def test_a_compression_with_no_decoder_is_named(tmp_path):
    write_series(tmp_path)
    data = pydicom.dcmread(tmp_path / "a0")
    data.compress(uid.RLELossless, generate_instance_uid=False)
    for syntax in (uid.MPEG2MPML, uid.HTJ2KLossless):
        data.file_meta.TransferSyntaxUID = syntax
        data.save_as(tmp_path / "a0")
        with pytest.raises(InputError, match="is packed as (MPEG2|High-Throughput)"):
            Volume.read(tmp_path)


def test_old_files_without_a_preamble(tmp_path):
    write_series(tmp_path)
    for path in tmp_path.iterdir():
        Dataset(pydicom.dcmread(path)).save_as(path, implicit_vr=True, little_endian=True)
        assert b"DICM" not in path.read_bytes()
    assert_reads(tmp_path)


@pytest.mark.parametrize(
    "name", ["", "_implicit", "_bigendian", "_RLE", "_jp2klossless", "_jpeg_ls_lossless", "_padded"]
)
def test_pydicoms_sample_slice_in_each_encoding(tmp_path, name):
    data = pydicom.dcmread(SAMPLES / f"MR_small{name}.dcm")
    for k in range(3):
        data.ImagePositionPatient = [0, 0, k]
        data.save_as(tmp_path / str(k))
    assert np.array_equal(Volume.read(tmp_path).array[1], pydicom.dcmread(SAMPLES / "MR_small.dcm").pixel_array)


def test_pydicoms_sample_disc_lists_its_scans_and_agrees_with_itk():
    with pytest.raises(SeveralSeriesError, match="SmartScore"):
        Volume.read(SAMPLES / "dicomdirtests")
    scan = Volume.read(SAMPLES / "dicomdirtests", "smartscore")
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(SAMPLES / "dicomdirtests/98892001/CT5N")))
    assert np.array_equal(scan.array, sitk.GetArrayFromImage(image))
    np.testing.assert_allclose(scan.to_ras([4, 3, 2]) * [-1, -1, 1], image.TransformIndexToPhysicalPoint([2, 3, 4]))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("rtdose.dcm", "RT Dose"),
        ("rtstruct.dcm", "RT Structure Set"),
        ("CT_small.dcm", "single slices"),
        ("test-SR.dcm", "SR"),
    ],
)
def test_pydicoms_other_samples_are_named(name, cause):
    with pytest.raises(InputError, match=cause):
        Volume.read(SAMPLES / name)


def test_a_scrambled_slice_is_read_or_refused(tmp_path):
    write_series(tmp_path, voxels=VOXELS[:2], RescaleSlope=2, SeriesNumber=3, InstanceNumber=1)
    whole, rng, refused = (tmp_path / "a1").read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(128, len(whole) - VOXELS[0].nbytes, 2)] = rng.choice([0, 48, 57, 92, 101, 255], 2)
        (tmp_path / "a1").write_bytes(content.tobytes())
        try:
            assert Volume.read(tmp_path).shape == (2, 10, 12)
        except InputError:
            refused += 1
    assert 0 < refused < 300
