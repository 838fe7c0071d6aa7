import os
import shutil
import subprocess
import sys

import pytest
from support.measures import dice
from support.processes import ROOT

from NUIBSSegmentLib import Volume


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(source, tmp_path, a_phantom):
    copy, site, pip = tmp_path / "copy", tmp_path / "site", [sys.executable, "-m", "pip"]
    shutil.copytree(ROOT / "NUIBSSegmentLib", copy / "NUIBSSegmentLib")
    for name in ("pyproject.toml", "README.md", "LICENSE.txt", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy)
        requirement = ["--no-index", "--find-links", tmp_path, "nuibs-segment"]  # as in an offline install
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *command, cwd=copy)
        requirement = [f"git+{copy.as_uri()}"]
    run(*pip, "install", "--no-deps", "--target", site, *requirement)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    run(sys.executable, "-c", f"import NUIBSSegmentLib as l; assert l.__file__.startswith({str(site)!r})", **options)
    run(site / "bin/nuibs", "demo", "-o", "demo", **options)
    assert dice(Volume.read(tmp_path / "demo/phantom-mask.nii.gz").array == 1, a_phantom.truth) > 0.96
    assert (tmp_path / "demo/phantom.png").exists() and (tmp_path / "demo/phantom.stl").exists()
