"""Draws docs/images/planes.png: Dice against traced planes, for four ways of choosing them."""

import os

import matplotlib.pyplot as plt
import numpy as np
from common import ROOT, read_case
from scipy import ndimage

from NUIBSSegmentLib import Plane, Segmenter
from NUIBSSegmentLib.contours import paper
from NUIBSSegmentLib.contours.trace import Trace
from NUIBSSegmentLib.image.box import Box
from NUIBSSegmentLib.image.crop import Crop
from NUIBSSegmentLib.scene.mrml import fill_image, voxels_of

SHAPES = ["right_calcaneus", "l1_vertebra", "left_hepatic_vein", "right_humerus", "left_lateral_ventricle", "aorta"]
COUNTS = range(2, 11)


def by_contours(case, rule, seed=0):
    """The first two planes cross in the structure's middle. The paper's rule is scored on the paper's own surface."""
    from support.inputs import traced
    from support.measures import dice

    scan, rng, voxels = case.scan, np.random.default_rng(seed), np.argwhere(case.truth)
    centre = scan.to_ras(voxels[np.linalg.norm((voxels - voxels.mean(0)) * scan.spacing_mm, axis=1).argmin()])
    segmenter, traces, planes = Segmenter(scan, follow_image=False), [], [Plane(centre, n) for n in np.eye(3)[[2, 0]]]
    for count in range(1, COUNTS[-1] + 1):
        plane = planes[count - 1]
        segmenter.add_contours(plane, curves := traced(case, plane))
        traces.append(Trace(plane, curves, scan.spacing_mm.min()))
        if count == 1:
            continue
        if rule == "paper":
            mask = paper.interpolate(traces, scan)
            planes.append(paper.next_plane(mask, scan) or plane)
        else:
            mask = segmenter.update().crop
            planes.append(segmenter.suggest_plane() if rule == "default" else Plane(centre, rng.normal(size=3)))
        yield dice(mask.over(scan.box), case.truth)


def by_slices(case):
    """Evenly spaced slices, along whichever axis and with whichever inset is best at each count."""
    import slicer
    from support.measures import dice
    from vtkmodules.vtkCommonDataModel import vtkImageData

    truth = np.pad(case.truth[ndimage.find_objects(case.truth.view(np.uint8))[0]], 2)

    def filled(count, axis, inset):
        picked = 2 + np.rint(np.linspace(inset, 1 - inset, count) * (truth.shape[axis] - 5)).astype(int)
        kept = np.isin(np.indices(truth.shape, sparse=True)[axis], picked)
        fill = slicer.vtkITKMorphologicalContourInterpolator()
        fill.SetInputData(fill_image(vtkImageData(), Crop(Box.of_shape(truth.shape), truth & kept)))
        fill.SetAxis(2 - axis)
        fill.Update()
        return dice(voxels_of(fill.GetOutput()).array > 0, truth)

    return [max(filled(count, axis, inset) for axis in range(3) for inset in (0.02, 0.08)) for count in COUNTS]


def main():
    figure, panels = plt.subplots(2, 3, figsize=(10, 5.5), sharex=True, sharey=True, layout="constrained")
    for name, panel in zip(SHAPES, panels.flat, strict=True):
        case = read_case(name)
        curves = {
            "NUIBSSegment": list(by_contours(case, "default")),
            "The paper's rule": list(by_contours(case, "paper")),
            "Random planes (mean of 3)": np.mean([list(by_contours(case, "random", seed)) for seed in range(3)], 0),
            "Fill between slices": by_slices(case),
        }
        for label, scores in curves.items():
            panel.plot(COUNTS, scores, marker=".", label=label)
            print(f"{name:24}{label:27}", *(f"{score:.2f}" for score in scores), flush=True)
        panel.axhline(0.9, color="grey", linestyle=":")
        panel.set(title=name.replace("_", " "), ylim=(0.3, 1))
    panels[0, 0].legend(loc="lower right")
    figure.supxlabel("Planes traced")
    figure.supylabel("Dice")
    figure.savefig(ROOT / "docs/images/planes.png", dpi=90)


if __name__ == "__main__":
    main()
    os._exit(0)  # slicer-core's interpolator crashes while the interpreter shuts down
