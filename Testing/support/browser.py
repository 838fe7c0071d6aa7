"""`nuibs app` in a process of its own, and a real Chromium on its page. It sees only pixels and files."""

import io
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage

from NUIBSSegmentLib import Plane
from NUIBSSegmentLib.files.labels import read_labels
from NUIBSSegmentLib.image.volume import transform
from support.processes import ROOT
from support.stage import wait_until

VIEWS = "Red", "Green", "ThreeD", "Yellow"
expect.set_options(timeout=90_000)


@contextmanager
def running_app(*arguments):
    """Yields the address that it prints, and the process."""
    command = [sys.executable, "-m", "NUIBSSegmentLib.cli.main", "app", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line))), process
        finally:
            process.terminate()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


class Tab:
    def __init__(self, browser, address, folder, find_slices=True):
        self.page, self.folder, self.requests = browser.new_page(viewport={"width": 1400, "height": 860}), folder, []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(address)
        self.summary, self.message = self.page.locator("#summary"), self.page.locator("#message")
        expect(self.summary).to_contain_text("computes on")
        if find_slices:
            self.find_slices()

    def button(self, label):
        return self.page.get_by_role("button", name=label, exact=True)

    def view(self, name):
        return self.page.locator(".remote-controlled-area").nth(VIEWS.index(name))

    def save(self, kind):
        with self.page.expect_download() as download:
            self.button(f"Save {kind}").click()
        download.value.save_as(path := self.folder / download.value.suggested_filename)
        return path

    def open(self, path, kind="file"):
        self.page.locator(f"#open-{kind}").set_input_files(path)

    def voxels(self, scan):
        grid, labels = read_labels(self.save("segmentation"))
        return next(iter(labels.values())).mask.moved(grid, scan).over(scan.box)

    def find_slices(self):
        """Read from a saved scene where each slice view lies."""
        with zipfile.ZipFile(self.save("scene")) as bundle:
            scene = ElementTree.fromstring(bundle.read("scene/scene.mrml"))
        self._slices = {
            node.get("singletonTag"): [np.array(node.get(key).split(), float) for key in ("sliceToRAS", "fieldOfView")]
            for node in scene.iter("Slice")
        }

    def plane(self, name):
        slice_to_ras = self._slices[name][0].reshape(4, 4)
        return Plane(slice_to_ras[:3, 3], slice_to_ras[:3, 2])

    def pixels(self, name, points):
        (slice_to_ras, size_mm), area = self._slices[name], self.view(name).bounding_box()
        shares = transform(np.linalg.inv(slice_to_ras.reshape(4, 4)), points)[..., :2] / size_mm[:2] * [1, -1] + 0.5
        return shares * [area["width"], area["height"]] + [area["x"], area["y"]]

    def drag(self, pixels, release=True):
        """The page passes on at most one move in 10 ms."""
        mouse = self.page.mouse
        for pixel in (pixels[0] + 1, pixels[0]):
            mouse.move(*pixel)
            self.page.wait_for_timeout(150)
        mouse.down()
        for pixel in pixels[1:]:
            self.page.wait_for_timeout(20)
            mouse.move(*pixel)
        self.page.wait_for_timeout(40)
        if release:
            mouse.up()

    def draw(self, name, points):
        self.drag(self.pixels(name, points))

    @contextmanager
    def changing_the_preview(self):
        before = self.summary.inner_text()
        yield
        wait_until(lambda: (text := self.summary.inner_text()) != before and " ml" in text)

    def spots(self, name, colour):
        """The page pixels at the centres of the patches of a colour in a view, once there are some."""

        def patches():
            rgb = np.array(Image.open(io.BytesIO(self.view(name).screenshot())).convert("RGB"), float)
            alike = rgb @ colour > 0.985 * np.linalg.norm(rgb, axis=2) * np.linalg.norm(colour)
            return ndimage.label(ndimage.binary_erosion(alike & (rgb.max(2) > 120)))

        wait_until(lambda: patches()[1])
        labels, count = patches()
        area = self.view(name).bounding_box()
        return np.array(ndimage.center_of_mass(labels > 0, labels, range(1, count + 1)))[:, ::-1] + [
            area["x"],
            area["y"],
        ]
