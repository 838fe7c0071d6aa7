"""What each `nuibs` command does."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..cascade.marks import NO_MARKS, NO_VOXELS, Marks
from ..cascade.model_file import read_cohort
from ..errors import InputError, warn
from ..files.curves import read_contours
from ..files.labels import only_label, read_labels
from ..files.reading import read_scan
from ..image.phantom import make_phantom
from ..segmenter import Segmenter
from ..surface.fit import fit_mask
from .outputs import Outputs, make_folder
from .pointing import box_corners, clicked_voxels, read_mask
from .strokes import read_strokes


def segment(
    image: Path,
    strokes: Path | None,
    output: Path,
    mesh: Path | None = None,
    preview: Path | None = None,
    foreground: str | None = None,
    background: str | None = None,
    contours: list[Path] | None = None,
    follow_image: bool = True,
    model: Path | None = None,
    device: str = "auto",
    series: str | None = None,
    curve_type: str = "spline",
    clicks: list[list[float]] | None = None,
    boxes: list[list[float]] | None = None,
    start: Path | None = None,
    label: str | None = None,
) -> None:
    """Segment one structure from a mask, contours, boxes, strokes, clicks, a site's model or any mix of them."""
    started = time.perf_counter()
    if not any([strokes, contours, clicks, boxes, start]) and not (model and read_cohort(model)):
        raise InputError(
            "Nothing shows the structure. Give --strokes, --click, --box, --contours, --from or a site's --model."
        )
    outputs = Outputs(output, mesh, preview)
    outputs.check(image, *filter(None, [strokes, model, start]), *(contours or []))
    with _status("Reading") as status:
        scan = read_scan(image, series)
        segmenter = Segmenter(scan, model, device, follow_image)
        if segmenter.warning:
            warn(segmenter.warning)
        if start:
            segmenter.start_from(read_mask(start, label, scan))
        for plane, curves in read_contours(contours or [], scan, curve_type):
            segmenter.add_contours(plane, curves)
        for numbers in boxes or []:
            segmenter.add_box(box_corners(numbers, scan))
        painted = read_strokes(strokes, scan, foreground, background, needs_inside=not start) if strokes else NO_MARKS
        marks = Marks.join([painted, Marks(clicked_voxels(clicks or [], scan), NO_VOXELS)])
        for voxels, is_foreground in ((marks.outside, False), (marks.inside, True)):
            if len(voxels):
                segmenter.add_stroke(voxels, is_foreground)
        if strokes or clicks or boxes or follow_image:
            status.set_description_str("Loading the network")
            segmenter.warm_up(rehearse=False)
        loaded = time.perf_counter()
        result = segmenter.update(status.set_description_str)
        seconds = time.perf_counter() - loaded
        if result.hint:
            cause = "The contours enclose no voxel of the scan." if contours else "The model found nothing."
            raise InputError(f"{cause} {result.hint}")
        if result.warning:
            warn(result.warning)
        status.set_description_str("Writing")
        outputs.write(scan, result.mask, result.surface, marks)
    in_all = time.perf_counter() - started
    print(
        f"{output}: {result.volume_ml:.2f} ml, segmented in {seconds:.2f} s on {result.device} ({in_all:.1f} s in all)"
    )
    if contours:
        print(f"The curves were read as {curve_type}. Their files do not store the type: --curve-type sets it.")
        settled = " It would change little." if result.settled else ""
        print(f"Next plane, in RAS: {result.next_plane('default')}.{settled}")


def fit(
    mask: Path, output: Path, mesh: Path | None, preview: Path | None, label: str | None, splines: int | None
) -> None:
    """Smooth one label of a mask."""
    started = time.perf_counter()
    outputs = Outputs(output, mesh, preview)
    outputs.check(mask)
    with _status("Reading") as status:
        grid, labels = read_labels(mask)
        chosen = only_label(labels, label, mask).mask
        status.set_description_str("Fitting")
        surface = fit_mask(grid, chosen, splines)
        smoothed = surface.to_mask(grid)
        if not smoothed.any():
            raise InputError(f"Nothing of {mask} is left after smoothing. Give more --splines.")
        status.set_description_str("Writing")
        outputs.write(grid.filled(chosen.over(grid.box)), smoothed, surface)
    print(f"{output}: {np.count_nonzero(smoothed) * grid.voxel_ml:.2f} ml, in {time.perf_counter() - started:.1f} s")


def app(image: Path | None, series: str | None, port: int, open_browser: bool) -> None:
    """Serve the browser page until the user ends it."""
    with _extra("app"):
        from ..web.app import serve
    serve(image, series, port, open_browser)


def train(**options: Any) -> None:
    """Train a site's model."""
    with _extra("train"):
        from . import site_commands
    site_commands.train(**options)


def evaluate(**options: Any) -> None:
    """Score a model on finished cases."""
    with _extra("train"):
        from . import site_commands
    site_commands.evaluate(**options)


def demo(output: Path) -> None:
    """Write a phantom and its strokes into a folder, and segment it."""
    make_folder(output)
    scan, truth, strokes = make_phantom()
    image, painted, mask, mesh, preview = (
        output / f"phantom{ending}" for ending in (".nii.gz", "-strokes.nii.gz", "-mask.nii.gz", ".stl", ".png")
    )
    scan.write(image)
    scan.filled(strokes).write(painted)
    segment(image, painted, mask, mesh, preview)
    print(f"The phantom's true volume is {np.count_nonzero(truth) * scan.voxel_ml:.2f} ml. See {preview}.")


COMMANDS: dict[str, Callable[..., None]] = {
    "segment": segment,
    "fit": fit,
    "app": app,
    "train": train,
    "evaluate": evaluate,
    "demo": demo,
}


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("NUIBSSegmentLib"):
            raise
        raise InputError(f"This command needs {error.name}. Install it: pip install 'nuibs-segment[{name}]'") from error


def _status(first: str) -> tqdm:
    """A line that names the stage, shown only on a terminal."""
    return tqdm(desc=first, bar_format="{desc}… {elapsed}", leave=False, disable=None)
