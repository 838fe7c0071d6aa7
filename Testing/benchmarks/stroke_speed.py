"""First results and corrections beside Grow from seeds', and the convolutions beside the machine's limit."""

from unittest import mock

import numpy as np
import torch
from common import DATA, print_head, print_row, seconds
from scipy import ndimage
from torch.utils.flop_counter import FlopCounterMode

# isort: split
import cases
import strokes

from NUIBSSegmentLib.cascade.model_file import BUNDLED
from NUIBSSegmentLib.cascade.network import CUBE_CHANNELS, PlanarConv
from NUIBSSegmentLib.cascade.weights import load_network
from NUIBSSegmentLib.cascade.window import CUBE

LIVER_ML = 1600


def liver_sized(case, slices=200, slice_mm=1.5):
    """The scan, magnified until its structure has a liver's volume, in the middle of a CT."""
    shape, spacing_mm = (slices, 512, 512), np.array([slice_mm, 0.75, 0.75])
    scale = (1000 * LIVER_ML / (case.truth.sum() * case.spacing.prod())) ** (1 / 3)
    step = spacing_mm / scale / case.spacing
    offset = ndimage.center_of_mass(case.truth) - step * shape / 2
    image, truth = (
        ndimage.affine_transform(array, step, offset, shape, np.int16, order=1, mode="nearest")
        for array in (case.image, case.truth * np.uint8(255))
    )
    image += np.random.default_rng(0).integers(-15, 16, shape, np.int16)
    return cases.Case(case.folder, image, truth > 127, spacing_mm, np.diag([*spacing_mm[::-1], 1]))


def compare(title, group, corrections=3):
    ours, peers = (np.array([strokes.run(m, case, corrections)[:, 1] for case in group]) for m in ("nuibs", "grow"))
    first, later, peers_first, peers_later = (np.median(part) for t in (ours, peers) for part in (t[:, 0], t[:, 1:]))
    sooner = f"{peers_first / first:.1f}, {peers_first / later:.1f}"
    print_row(title, first, later, peers_first, peers_later, sooner, digits=3)
    return later


def gigaflops(action):
    with FlopCounterMode(display=False) as counter, mock.patch("torch.backends.mkldnn.is_available", bool):
        action()  # the counter does not know oneDNN's own call
    return counter.get_total_flops() / seconds(action, repeats=21) / 1e9


def rates(dtype):
    trunk, cube = load_network(BUNDLED).trunk.to(dtype), torch.randn(1, *CUBE, CUBE_CHANNELS, dtype=dtype)
    calls, matrix = [], torch.randn(1536, 1536, dtype=dtype)
    for layer in trunk.modules():
        if isinstance(layer, PlanarConv):
            layer.register_forward_pre_hook(lambda layer, inputs: calls.append((layer, *inputs)))
    trunk(cube)
    convolutions, limit = (
        gigaflops(lambda: [layer.forward(x) for layer, x in calls]),
        gigaflops(lambda: matrix @ matrix),
    )
    print_row(str(dtype), convolutions, limit, f"{convolutions / limit:.0%}", digits=0)


if __name__ == "__main__":
    gliomas = [cases.read(folder) for folder in cases.find(DATA / "cases")["glioma_flair"]]
    strokes.run("nuibs", gliomas[0], 0), strokes.run("grow", gliomas[0], 0)  # loading is not timed
    print_head("Case", "First result", "Correction", "Its first result", "Its correction", "Times sooner")
    on_gliomas = compare("Gliomas", gliomas)
    if has_bfloat16 := torch.cpu._is_avx512_bf16_supported():
        with mock.patch("torch.cpu._is_avx512_bf16_supported", bool):
            compare("Gliomas, without bfloat16", gliomas)
    sarcoma = cases.read(DATA / "cases/sarcoma_ct/STS_002")
    compare("Liver-sized, in 512×512×200", [liver_sized(sarcoma)])
    first, *later = strokes.run("nuibs", liver_sized(sarcoma, slices=800, slice_mm=0.625), 5)[:, 1]
    print_row(
        "In 512×512×800", first, np.median(later), "", "", f"{np.median(later) / on_gliomas:.1f} times a glioma's"
    )
    print_head("Precision", "Convolutions, GFLOP/s", "Matrix product", "Share")
    if has_bfloat16:  # emulated, it takes minutes
        rates(torch.bfloat16)
    rates(torch.float32)
