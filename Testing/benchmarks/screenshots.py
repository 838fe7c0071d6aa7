"""Draws the manual's screenshots into docs/images."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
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
    from browser import Tab, running_app
    from support import Case, traced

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


def in_the_stand_in():
    from stage import INSIDE, Stage, wait_until
    from standin.application import Desktop
    from trame_slicer.core import SlicerApp

    app, api = SlicerApp(), json.loads((DATA.parent / "slicer/slicer-api.json").read_text())
    desktop = Desktop(api, Stage(app.scene, make_phantom().scan), pytest.MonkeyPatch())
    desktop.start(ROOT / "NUIBSSegment")
    desktop.activate("NUIBS")
    wait_until(lambda: desktop.effect.workbench.shown, desktop.process_events)
    desktop.effect.workbench.shown.logic.add_stroke(np.array(INSIDE))
    wait_until(lambda: "not applied · computes" in desktop.effect.form.ui.summary.text, desktop.process_events)
    desktop.adaptor.frame.resize(420, 0)
    desktop.adaptor.frame.grab().save(str(IMAGES / "effect.png"))
    desktop.effect.cleanup()


if __name__ == "__main__":
    from browser import chromium

    with tempfile.TemporaryDirectory() as scratch, chromium() as a_browser:
        os.environ["XDG_STATE_HOME"] = scratch
        demo(Path(scratch))
        shutil.copy(Path(scratch, "phantom.png"), IMAGES / "preview.png")
        in_the_browser(a_browser, Path(scratch))
    in_the_stand_in()
