"""Updating and suggesting a plane, beside SciPy's `RBFInterpolator` on all centres, and with many contours."""

import numpy as np
from common import read_case, seconds
from scipy.interpolate import RBFInterpolator

from NUIBSSegmentLib import Plane, Segmenter
from NUIBSSegmentLib.contours.paper import off_curve_centres
from NUIBSSegmentLib.contours.trace import Trace

PLANES = 6


def one_more_plane(case, planes, follow_image=False):
    """Seconds from the last plane's curves to the mask and the next plane."""
    from support.inputs import traced

    segmenter = Segmenter(case.scan, follow_image=follow_image)
    for plane in planes:
        segmenter.add_contours(plane, curves := traced(case, plane))

    def step():
        segmenter.undo()
        segmenter.add_contours(plane, curves)
        return segmenter.update().mask, segmenter.suggest_plane()

    segmenter.remove(max(segmenter.inputs))
    segmenter.update()
    segmenter.add_contours(plane, curves)
    return seconds(step, 3)


def by_scipy(case, planes):
    from support.inputs import traced

    voxel_mm = case.scan.spacing_mm.min()
    parts = [off_curve_centres(Trace(plane, traced(case, plane), voxel_mm), voxel_mm) for plane in planes]
    centres, values = (np.concatenate(part) for part in zip(*parts, strict=True))
    points = case.scan.to_ras(case.scan.box.voxels().reshape(-1, 3))
    return seconds(lambda: RBFInterpolator(centres, values, kernel="linear", degree=1, smoothing=1e-3)(points))


def main():
    for name in ("l1_vertebra", "ventricles_mr_fetal/GA21"):
        case, rng = read_case(name), np.random.default_rng(0)
        inside = case.scan.to_ras(np.argwhere(case.truth))
        planes = [Plane(rng.choice(inside), rng.normal(size=3)) for _ in range(40)]
        alone, following = (one_more_plane(case, planes[:PLANES], follow) for follow in (False, True))
        peer = by_scipy(case, planes[:PLANES])
        ten, forty = (one_more_plane(case, planes[:count]) for count in (10, 40))
        print(f"{name}: {alone:.2f} s, or {following:.2f} s following the image; SciPy {peer:.1f} s", end="; ")
        print(f"10 contours {ten:.2f} s, 40 contours {forty:.2f} s", flush=True)


if __name__ == "__main__":
    main()
