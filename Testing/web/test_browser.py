"""The browser front, used with a real mouse in a real Chromium."""

import http.client
import io
import re
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from support.browser import Tab, chromium, expect, running_app
from support.inputs import traced
from support.measures import dice
from support.scans import Case, write_dicom
from support.stage import INSIDE, OUTSIDE, wait_until

from NUIBSSegmentLib import Volume
from NUIBSSegmentLib.image.box import Box
from NUIBSSegmentLib.scene.logic import KNOT_COLOUR
from NUIBSSegmentLib.training.cases import read_cases
from NUIBSSegmentLib.ui.preview import COLOURS
from NUIBSSegmentLib.ui.tools.trace import CONTOUR_COLOUR


@pytest.fixture
def a_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def a_centred_glioma(a_glioma):
    """Cropped so that the first slices that show go through the tumour."""
    depth = ndimage.distance_transform_edt(a_glioma.truth)
    centre = np.array(np.unravel_index(depth.argmax(), depth.shape))
    box = Box.around(centre[None]).grown(np.minimum(centre, a_glioma.scan.box.high - 1 - centre))
    return Case(a_glioma.scan.cropped(box), a_glioma.truth[box.slices])


def outwards(spots, by_pixels, towards=(1, 0)):
    """A drag from the spot that is furthest towards a side of the screen, away from the others."""
    start = spots[(spots @ towards).argmax()]
    heading = start - spots.mean(0)
    return np.linspace(start, start + by_pixels * heading / np.linalg.norm(heading), 5)


def test_painting_correcting_dragging_saving_and_reopening(a_browser, a_centred_glioma, tmp_path):
    scan, truth = a_centred_glioma
    scan.write(tmp_path / "scan.nii.gz")
    centre = scan.to_ras((scan.box.high - 1) / 2)
    with running_app(tmp_path / "scan.nii.gz") as (address, _):
        tab = Tab(a_browser, address, tmp_path)

        def applied():
            tab.button("Apply").click()
            expect(tab.summary).not_to_contain_text("not applied")
            return tab.voxels(scan)

        with tab.changing_the_preview():
            tab.draw("Red", centre + np.linspace([0, -10, 0], [0, 10, 0], 5))
        outline = max(traced(a_centred_glioma, tab.plane("Green")), key=len)
        with tab.changing_the_preview():
            tab.draw("Green", (centre + 0.6 * (outline - centre))[:: len(outline) // 12])
        tab.spots("ThreeD", COLOURS["preview"])
        tab.spots("Red", 0.7 * np.array(COLOURS["inside"]) + 0.25)
        tab.page.screenshot(path=tmp_path / "painted.png")
        first = applied()
        assert dice(first, truth) > 0.7
        beside_the_strokes = tuple(tab.pixels("Red", centre + [4, 4, 0]))
        assert Image.open(io.BytesIO(tab.page.screenshot())).getpixel(beside_the_strokes)[1] > 80, (
            "the scan shows through"
        )
        assert float(tab.summary.inner_text().split()[0]) == pytest.approx(first.sum() * scan.voxel_ml, abs=0.01)

        tab.button("Outside").click()
        cut = outline[outline[:, 2].argmin()]
        with tab.changing_the_preview():
            tab.draw("Green", cut := np.linspace(cut, (cut + centre) / 2, 4))
        corrected = applied()
        assert corrected.sum() < first.sum() and not corrected[tuple(scan.nearest_voxels(cut).T)].any()

        tab.button("Knots").click()
        masks = [corrected]
        for view in ("Red", "ThreeD"):
            with tab.changing_the_preview():
                tab.drag(outwards(tab.spots(view, KNOT_COLOUR), 25))
            masks.append(applied())
            assert 20 < (masks[-1] & ~masks[-2]).sum() < 0.2 * masks[-2].sum()
        tab.page.screenshot(path=tmp_path / "dragged.png")
        with tab.changing_the_preview():
            tab.button("Undo input").click()
        assert np.array_equal(applied(), masks[1])

        assert tab.save("mesh").stat().st_size > 100_000
        scene, summary = tab.save("scene"), tab.summary.inner_text()
        tab.page.reload()
        expect(tab.summary).to_have_text(summary)
        assert all(url.startswith((address.split("?")[0], "blob:", "data:")) for url in tab.requests)

    with running_app() as (address, _):
        tab = Tab(a_browser, address, tmp_path / "second")
        tab.open(scene)
        expect(tab.summary).to_have_text(summary)
        assert np.array_equal(tab.voxels(scan), masks[1])
        with tab.changing_the_preview():
            tab.button("Undo input").click()
        assert np.array_equal(applied(), corrected)


def test_tracing_with_a_suggested_plane_and_moving_a_point(a_browser, a_phantom, tmp_path):
    image, truth = (
        ndimage.rotate(array.astype(np.float32), 30, (0, 1), reshape=False, order=1, mode="nearest")
        for array in (a_phantom.scan.array, a_phantom.truth)
    )
    case = Case(Volume(image, a_phantom.scan.ijk_to_ras), truth > 0.5)
    case.scan.write(tmp_path / "tilted.nrrd")
    with running_app(tmp_path / "tilted.nrrd") as (address, _):
        tab = Tab(a_browser, address, tmp_path)
        tab.button("Trace").click()

        def trace(view):
            outline = max(traced(case, tab.plane(view)), key=len)
            with tab.changing_the_preview():
                tab.draw(view, outline[:: len(outline) // 30])

        trace("Green")
        trace("Red")
        tab.page.keyboard.press("n")
        expect(tab.button("Restore view")).to_be_enabled()
        tab.find_slices()
        assert abs(tab.plane("Red").normal[2]) < 0.9999
        trace("Red")
        tab.page.screenshot(path=tmp_path / "traced.png")
        three_planes = tab.summary.inner_text()
        with tab.changing_the_preview():
            tab.drag(outwards(tab.spots("Green", CONTOUR_COLOUR), 20, (1, -1)))  # where no later contour crosses
        tab.button("Apply").click()
        expect(tab.summary).not_to_contain_text("not applied")
        coronal = case.scan.nearest_voxels(tab.plane("Green").origin)[1]
        assert (tab.voxels(case.scan) & ~ndimage.binary_dilation(case.truth, iterations=2))[:, coronal].sum() > 5
        tab.button("Undo input").click()
        expect(tab.summary).to_have_text(three_planes)
        tab.button("Apply").click()
        assert dice(tab.voxels(case.scan), case.truth) > 0.95


def test_files_and_segments(a_browser, tmp_path):
    scan = Volume(np.random.default_rng(0).integers(0, 77, (6, 20, 20), np.int16), np.diag([-1, -1, 2, 1]))
    write_dicom(scan, tmp_path / "series")
    with running_app() as (address, _):
        tab = Tab(a_browser, address, tmp_path)
        tab.button("Add").click()
        names = tab.page.get_by_label("Segment name")
        names.nth(1).fill(name := "<b>{{ 1 + 1 }}</b> & Niere")
        names.nth(1).blur()
        for bad in ("bad.mrb", "bad.nii.gz"):
            (tmp_path / bad).write_text("not a scan")
        with zipfile.ZipFile(tmp_path / "scanless.mrb", "w") as bundle:
            bundle.writestr("scene/scene.mrml", "<MRML></MRML>")
        for bad in ("bad.mrb", "scanless.mrb", "bad.nii.gz"):
            tab.open(tmp_path / bad)
            expect(tab.message).to_contain_text(re.compile(rf"(^| ){bad}"))
        tab.page.reload()
        expect(names.nth(1)).to_have_value(name)
        tab.button("Remove").click()
        expect(names).to_have_count(1)
        tab.button("Undo").click()
        expect(names).to_have_count(2)
        tab.open(tmp_path / "series", "folder")
        expect(names).to_have_count(1)
        expect(tab.page.get_by_text(re.compile(r"Window 7\d"))).to_be_visible()


@pytest.mark.parametrize("source", ["scan", "scene"])
def test_unsaved_work_is_recovered_after_the_app_is_killed(a_browser, a_phantom, a_state_folder, tmp_path, source):
    a_phantom.scan.write(path := tmp_path / "scan.nrrd")
    if source == "scene":
        with running_app(path) as (address, _):
            path = Tab(a_browser, address, tmp_path / "first").save("scene")

    def kept_at():
        return [copy.stat().st_mtime_ns for copy in a_state_folder.rglob("changes.npz")]

    with running_app(path) as (address, process):
        tab = Tab(a_browser, address, tmp_path)
        with tab.changing_the_preview():
            tab.draw("Green", np.array(INSIDE))
        tab.button("Apply").click()
        expect(tab.summary).not_to_contain_text("not applied")
        applied = tab.voxels(a_phantom.scan)
        tab.button("Add").click()
        expect(tab.summary).to_contain_text("0.00 ml")
        with tab.changing_the_preview():
            tab.draw("Red", np.array(OUTSIDE))
        summary = tab.summary.inner_text()
        before = kept_at()
        tab.page.get_by_label("Segment name").nth(1).fill("Niere")
        tab.page.get_by_label("Segment name").nth(1).blur()
        wait_until(lambda: kept_at() != before)
        tab.page.wait_for_timeout(500)
        process.kill()
    assert (a_state_folder / "NUIBSSegment/unsaved").stat().st_mode & 0o077 == 0

    if source == "scan":
        a_phantom.scan.write(other := tmp_path / "other.nrrd")
        with running_app(other) as (address, _):
            assert not Tab(a_browser, address, tmp_path).voxels(a_phantom.scan).any()
    with running_app(*[path] * (source == "scan")) as (address, _):
        page = a_browser.new_page()
        page.goto(address)
        expect(page.get_by_text("Recovered unsaved work")).to_be_visible()
        expect(page.locator("#summary")).to_have_text(summary)
        expect(page.get_by_label("Segment name").nth(1)).to_have_value("Niere")
        page.close()
        assert np.array_equal(Tab(a_browser, address, tmp_path).voxels(a_phantom.scan), applied)
        wait_until(lambda: not any(a_state_folder.glob("*/unsaved/*")))  # opening a tab saves the scene


def test_adding_a_case_and_using_a_trained_model(a_browser, a_site, the_sites_model, tmp_path):
    scan, truth = a_site.unseen
    scan.write(tmp_path / "scan.nrrd")
    with running_app(tmp_path / "scan.nrrd") as (address, _):
        tab = Tab(a_browser, address, tmp_path)
        tab.page.get_by_label("Use your own model").check()
        expect(tab.button("Segment automatically")).to_be_disabled()

        def enter(label, path):
            (field := tab.page.get_by_role("textbox", name=label, exact=True)).fill(f'"{path}"')
            field.press("Enter")

        enter("Model", tmp_path / "scan.nrrd")
        expect(tab.message).to_contain_text("not a NUIBSSegment model")
        enter("Model", the_sites_model)
        with tab.changing_the_preview():
            tab.button("Segment automatically").click()
        enter("Training set", cases := tmp_path / "my cases")
        tab.button("Add to training set").click()
        expect(tab.message).to_contain_text("Apply or cancel")
        tab.button("Apply").click()
        expect(tab.summary).not_to_contain_text("not applied")
        tab.button("Add to training set").click()
        expect(tab.message).to_contain_text("Cases in the training set: 1.")
        tab.page.screenshot(path=tmp_path / "site.png")
        assert dice(applied := tab.voxels(scan), truth) > 0.85
    with read_cases(cases, []) as ((case,), problems):
        assert not problems and np.array_equal(case.scan.array, scan.upright().array)
        assert np.array_equal(case.truth.moved(case.scan, scan).over(scan.box), applied)


def test_a_client_without_the_token_gets_nothing():
    with running_app() as (address, _):
        host, port, query = (parts := urlsplit(address)).hostname, parts.port, parts.query

        def ask(path, **headers):
            connection = http.client.HTTPConnection(host, port)
            connection.request("GET", path, headers={key.replace("_", "-"): value for key, value in headers.items()})
            response = connection.getresponse()
            connection.close()
            return response

        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Version": "13"}
        upgrade["Sec_WebSocket_Key"] = "A" * 22 + "=="
        assert host == "127.0.0.1"
        for path in ("/", "/index.html", "/?token=", "/?token=wrong%C3%A9", "/ws"):
            assert ask(path).status == ask(path, **upgrade).status == 403
        cookie = ask(f"/?{query}").getheader("Set-Cookie").split(";")[0]
        assert ask("/index.html", Cookie=cookie).status == 200
        assert ask("/ws", Cookie=cookie, **upgrade).status == 101
        assert ask("/ws", Cookie=cookie, Origin=f"http://{host}:{port + 1}", **upgrade).status == 403
