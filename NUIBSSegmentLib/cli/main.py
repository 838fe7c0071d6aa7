"""The `nuibs` command's options. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..errors import InputError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nuibs", description="Smooth 3D segments from a few strokes on a scan.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    outputs = argparse.ArgumentParser(add_help=False)
    outputs.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the mask: .nii.gz, .nrrd or .seg.nrrd"
    )
    outputs.add_argument("--mesh", type=Path, metavar="OUT.stl", help="also write the surface")
    outputs.add_argument("--preview", type=Path, metavar="OUT.png", help="also draw three slices and the 3D shape")

    segment = commands.add_parser("segment", parents=[outputs], help="segment a structure on a scan")
    segment.add_argument("image", type=Path, metavar="IMAGE", help="NIfTI, NRRD, MetaImage or a DICOM folder")
    segment.add_argument("--strokes", type=Path, help="a label image on any grid, or a Slicer .seg.nrrd")
    segment.add_argument(
        "--foreground", metavar="VALUE", help="the label or segment name of the structure (default: 1)"
    )
    segment.add_argument(
        "--background", metavar="VALUE", help="the label or segment name of the background (default: all others)"
    )
    segment.add_argument(
        "--contours",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE.mrk.json",
        help="closed curves saved by Slicer",
    )
    segment.add_argument(
        "--no-follow-image", dest="follow_image", action="store_false", help="interpolate the contours without the scan"
    )
    segment.add_argument("--device", default="auto", help="auto (default), cpu or cuda")

    fit = commands.add_parser("fit", parents=[outputs], help="smooth an existing mask")
    fit.add_argument("mask", type=Path, metavar="MASK", help="a label image or a Slicer .seg.nrrd")
    fit.add_argument("--label", metavar="VALUE", help="the label or segment name, if there are several")
    fit.add_argument("--splines", type=int, help="splines an axis; fewer are smoother (default: what the shape needs)")

    app = commands.add_parser("app", help="work in a browser (needs the extra [app])")
    app.add_argument(
        "image",
        type=Path,
        nargs="?",
        metavar="IMAGE",
        help="a scan, a DICOM folder or a .mrb scene (default: a phantom)",
    )
    app.add_argument("--port", type=int, default=0, help="default: any free one")
    app.add_argument("--no-browser", dest="open_browser", action="store_false", help="only print the address")

    demo = commands.add_parser("demo", help="segment a generated phantom")
    demo.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a folder for the files")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(argv))
    try:
        from . import commands

        getattr(commands, options.pop("command"))(**options)
    except InputError as error:
        print(f"nuibs: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
