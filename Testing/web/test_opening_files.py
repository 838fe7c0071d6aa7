"""Awkward scans, opened in the page by its buttons."""

import re
import zipfile

import pytest
from support import awkward_files
from support.awkward_files import CHOSEN_FROM, READ_AS_THE_SCAN, REFUSED, assert_is_the_ball
from support.browser import Tab, chromium, expect, running_app

from NUIBSSegmentLib import Volume


@pytest.mark.filterwarnings("ignore::UserWarning:highdicom")
def test_each_awkward_scan_opens_is_chosen_or_is_refused(the_shared_folder, tmp_path):
    paths = {}
    for name in READ_AS_THE_SCAN | CHOSEN_FROM | REFUSED:
        (tmp_path / name).mkdir()
        paths[name] = vars(awkward_files.writers(the_shared_folder))[name](tmp_path / name)
    with running_app(paths["series_with_two_acquisitions"]) as (address, _), chromium() as browser:
        tab = Tab(browser, address, tmp_path, find_slices=False)
        dialog, segment = tab.page.get_by_role("dialog"), tab.page.get_by_label("Segment name")
        expect(dialog).to_contain_text("AcquisitionNumber 1, 24 slices")
        tab.button("Keep the present scan").click()
        expect(dialog).to_be_hidden()
        for name, path in paths.items():
            segment.fill("From before")
            segment.blur()
            tab.open(path, "folder" if path.is_dir() else "file")
            if name in REFUSED:
                expect(tab.message).to_contain_text(REFUSED[name])
                expect(segment).to_have_value("From before")
                continue
            if name == "one_slice_of_a_series":  # a browser hands over only what the user picks
                expect(tab.message).to_contain_text("005.dcm has single slices")
                tab.open(path.parent, "folder")
            if name in CHOSEN_FROM:
                dialog.get_by_text(CHOSEN_FROM[name]).click()
                expect(dialog).to_be_hidden()
            expect(segment).not_to_have_value("From before")
            told = READ_AS_THE_SCAN.get(name)
            expect(tab.page.locator(".scan-warning")).to_have_text([re.compile(told)] if told else [])
            with zipfile.ZipFile(tab.save("scene")) as scene:
                scan = Volume.read(scene.extract("scene/Data/Scan.nrrd", tmp_path))
            assert_is_the_ball(scan, scan.array > 300, rel=0.1)
