"""The whole surface pipeline beside one sparse factorisation of the paper's system (its Table 7)."""

import numpy as np
from common import read_case, seconds, stretched
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import splu

from NUIBSSegmentLib import Volume
from NUIBSSegmentLib.image.crop import Crop
from NUIBSSegmentLib.surface.deform import deform
from NUIBSSegmentLib.surface.fit import MARGIN_VOXELS, fit_field, padded, signed_distance

SHAPE, SPLINES, STEPS, PAPERS_STRIDE = (200, 256, 256), 28, 20, 6


def pipeline(volume):
    box, inside = padded(Crop.of_mask(volume.array), volume, MARGIN_VOXELS)
    surface = fit_field(volume, box.axes(), signed_distance(inside, volume.spacing_mm), np.full(3, SPLINES))
    return deform(surface, box.axes(), np.where(inside, np.float32(1), np.float32(-1)), STEPS).to_mask(volume)


def papers_system():
    """DᵀD + λI for every sixth voxel, which is the paper's 62,866 samples."""
    design = sparse.eye(1)
    for side in SHAPE:
        knots = np.arange(-3, SPLINES + 1) * side / (SPLINES - 3)
        design = sparse.kron(design, BSpline.design_matrix(np.arange(0, side, PAPERS_STRIDE), knots, 3), "csr")
    return (design.T @ design + 1e-3 * sparse.eye(SPLINES**3)).tocsc()


def main():
    from support.measures import dice

    mask = stretched(read_case("aorta").truth, SHAPE)
    volume, system = Volume(mask, np.eye(4)), papers_system()
    ours, theirs = seconds(lambda: pipeline(volume), 3), seconds(lambda: splu(system))
    print(f"distance, knots, fit, {STEPS} steps and mask: {ours:.2f} s, Dice {dice(pipeline(volume), mask):.4f}")
    print(f"one sparse factorisation: {theirs:.1f} s; ratio {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
