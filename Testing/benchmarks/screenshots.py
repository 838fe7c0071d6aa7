"""Draws the manual's screenshots into docs/images."""

import os
import shutil
import tempfile
from pathlib import Path

from common import DATA, ROOT, read_case
from PIL import Image

from NUIBSSegmentLib.cli.commands import demo
from NUIBSSegmentLib.image.phantom import make_phantom
from NUIBSSegmentLib.scene.logic import KNOT_COLOUR

IMAGES = ROOT / "docs/images"


def shoot(tab, name):
    tab.page.mouse.move(700, 20)
    tab.page.wait_for_timeout(3000)
    tab.page.screenshot(path=IMAGES / name)
    Image.open(IMAGES / name).quantize(dither=Image.Dither.NONE).save(IMAGES / name, optimize=True)


def in_the_browser(browser, folder):
    from support.browser import Tab, running_app
    from support.inputs import traced
    from support.scans import Case

    case = read_case(name := "ventricles_mr_fetal/GA30")
    with running_app(DATA / "cases" / name / "image.nii.gz") as (address, _):
        tab = Tab(browser, address, folder)
        for outline in sorted(traced(case, tab.plane("Red")), key=len)[-2:]:
            with tab.changing_the_preview():
                tab.draw("Red", ((outline + outline[::-1]) / 2 * 0.3 + outline.mean(0) * 0.7)[: len(outline) // 2 : 3])
        shoot(tab, "strokes.png")
        tab.button("Knots").click()
        tab.spots("ThreeD", KNOT_COLOUR)
        shoot(tab, "knots.png")
        tab.save("scene")
    with running_app() as (address, _):
        tab = Tab(browser, address, folder)
        tab.button("Trace").click()
        for view in ("Green", "Red"):
            outline = max(traced(Case(*make_phantom()[:2]), tab.plane(view)), key=len)
            with tab.changing_the_preview():
                tab.draw(view, outline[:: len(outline) // 30])
        tab.page.keyboard.press("n")
        shoot(tab, "planes-app.png")


def in_desktop_slicer(folder):
    from desktop.launch import HERE, run_script

    run_script(HERE / "scenarios.py", "paint_and_pull", DATA / "cases/sarcoma_mr/STS_002", folder)
    shutil.copy(folder / "strokes.png", IMAGES / "desktop.png")


if __name__ == "__main__":
    from support.browser import chromium

    with tempfile.TemporaryDirectory() as scratch, chromium() as a_browser:
        os.environ["XDG_STATE_HOME"] = scratch
        demo(Path(scratch))
        shutil.copy(Path(scratch, "phantom.png"), IMAGES / "preview.png")
        in_the_browser(a_browser, Path(scratch))
        if os.environ.get("SLICER"):
            in_desktop_slicer(Path(scratch))
