import re

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from support.inputs import opening_strokes
from support.measures import dice, enclosed_mm3, vertices
from support.processes import run_python
from vtkmodules.vtkIOGeometry import vtkSTLReader

from NUIBSSegmentLib import Volume
from NUIBSSegmentLib.cli.main import main


@pytest.fixture
def nuibs(a_phantom, tmp_path, monkeypatch):
    """Runs a command line in a folder that holds scan.nii.gz and strokes.nii.gz."""
    monkeypatch.chdir(tmp_path)
    a_phantom.scan.write("scan.nii.gz")
    Volume(a_phantom.strokes, a_phantom.scan.ijk_to_ras).write("strokes.nii.gz")
    return lambda line: main(line.split())


def mask_in(path):
    return Volume.read(path).array == 1


def test_a_real_scan_gives_a_mask_a_mesh_and_a_preview(nuibs, a_glioma, capsys):
    a_glioma.scan.write("glioma.nrrd")
    Volume(opening_strokes(a_glioma), a_glioma.scan.ijk_to_ras).write("painted.nrrd")
    assert nuibs("segment glioma.nrrd --strokes painted.nrrd -o out.nii.gz --mesh out.stl --preview out.png") == 0
    mask = mask_in("out.nii.gz")
    assert Volume.read("out.nii.gz").matches(a_glioma.scan)
    assert dice(mask, a_glioma.truth) > 0.85
    assert float(re.search(r"([\d.]+) ml", capsys.readouterr().out)[1]) == pytest.approx(mask.sum() / 1000, abs=0.01)
    reader = vtkSTLReader()
    reader.SetFileName("out.stl")
    reader.Update()
    assert enclosed_mm3(reader.GetOutput()) == pytest.approx(mask.sum(), rel=0.02)
    centre_ras = a_glioma.scan.to_ras(np.argwhere(mask).mean(0))
    np.testing.assert_allclose(vertices(reader.GetOutput()).mean(0) * [-1, -1, 1], centre_ras, atol=8)
    for panel in np.split(np.asarray(Image.open("out.png"), int), 4, axis=1):
        assert (panel[..., 0] - panel[..., 2] > 100).sum() > 200, "each panel shows the yellow result"


def test_strokes_on_another_grid_or_with_other_values_give_the_same_mask(nuibs, a_phantom):
    nuibs("segment scan.nii.gz --strokes strokes.nii.gz -o expected.nrrd")
    finer = a_phantom.strokes.repeat(3, axis=2)[5:, :, ::-1]
    ijk_to_ras = a_phantom.scan.ijk_to_ras @ [[-1 / 3, 0, 0, 159 + 1 / 3], [0, 1, 0, 0], [0, 0, 1, 5], [0, 0, 0, 1]]
    Volume(finer, ijk_to_ras).write("finer.nrrd")
    other_values = np.choose(a_phantom.strokes, [0, 7, 3]).astype(np.float32)
    other_values[36, 60:70, 80] = 9 * (a_phantom.strokes[36, 60:70, 80] == 0)
    Volume(other_values, a_phantom.scan.ijk_to_ras).write("values.nrrd")
    for strokes in ("finer.nrrd", "values.nrrd --foreground 7 --background 3"):
        assert nuibs(f"segment scan.nii.gz --strokes {strokes} -o out.seg.nrrd") == 0
        assert np.array_equal(mask_in("out.seg.nrrd"), mask_in("expected.nrrd"))


def test_a_slicer_segmentation_is_read_by_its_segments(nuibs, a_phantom):
    nuibs("segment scan.nii.gz --strokes strokes.nii.gz -o expected.nrrd")
    image = sitk.Compose([sitk.ReadImage("strokes.nii.gz") == value for value in (2, 1)])
    for layer, name in enumerate(["Background", "Niere"]):
        for key, value in {"ID": name, "Name": name, "Layer": str(layer), "LabelValue": "1"}.items():
            image.SetMetaData(f"Segment{layer}_{key}", value)
    sitk.WriteImage(image, "strokes.seg.nrrd")
    assert nuibs("segment scan.nii.gz --strokes strokes.seg.nrrd -o out.nrrd") == 0
    assert np.array_equal(mask_in("out.nrrd"), mask_in("expected.nrrd"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scan.nii.gz --strokes background.nrrd -o out.nrrd", "no single label 1, but has 2"),
        ("scan.nii.gz --strokes empty.nrrd -o out.nrrd", "Nothing is painted"),
        ("scan.nii.gz --strokes elsewhere.nrrd -o out.nrrd", "outside the scan"),
        ("strokes.nii.gz --strokes scan.nii.gz -o out.nrrd", "looks like a scan"),
        ("scan.nii.gz --strokes strokes.nii.gz --background 5 -o out.nrrd", "no single label 5"),
        ("text.nrrd --strokes strokes.nii.gz -o out.nrrd", "damaged"),
        ("absent.nrrd --strokes strokes.nii.gz -o out.nrrd", "does not exist"),
        ("scan.nii.gz --strokes strokes.nii.gz -o out.nrrd --mesh absent/out.stl", "Cannot write"),
        ("scan.nii.gz --strokes strokes.nii.gz -o out.jpg", "End its name"),
        ("scan.nii.gz --strokes strokes.nii.gz -o ./scan.nii.gz", "is an input"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(nuibs, a_phantom, tmp_path, capfd, arguments, message):
    Volume(a_phantom.strokes & 2, a_phantom.scan.ijk_to_ras).write("background.nrrd")
    Volume(a_phantom.strokes * 0, a_phantom.scan.ijk_to_ras).write("empty.nrrd")
    Volume(a_phantom.strokes, np.diag([9, 9, 9, 1])).write("elsewhere.nrrd")
    (tmp_path / "text.nrrd").write_text("not an image")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert nuibs(f"segment {arguments}") == 1
    (complaint,) = capfd.readouterr().err.splitlines()
    assert message in complaint
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_fit_smooths_a_mask(nuibs, a_phantom):
    Volume(a_phantom.truth * np.uint8(255), a_phantom.scan.ijk_to_ras).write("mask.nii.gz")
    assert nuibs("fit mask.nii.gz -o out.nii.gz --preview out.png") == 0
    assert 0.99 < dice(mask_in("out.nii.gz"), a_phantom.truth) < 1


def test_help_imports_nothing_heavy():
    code = """
import contextlib, sys
from NUIBSSegmentLib.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
print("numpy" in sys.modules)
"""
    assert run_python(code).endswith("False")
