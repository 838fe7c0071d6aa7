"""The public labelled scans beside the checkout."""

import json

from NUIBSSegmentLib import Volume
from support.scans import Case


def read_case(shared_folder, name, structure=None):
    """A case of `data/cases` or, with a structure's name, of `data/anatomy`. A set's name stands for its first case."""
    folder = shared_folder / ("data/anatomy" if structure else "data/cases") / name
    image = min(folder.glob("**/image.nii.gz"))
    if not structure:
        return Case(Volume.read(image), Volume.read(image.with_name("label.nii.gz")).array > 0)
    values = {name: int(value) for value, name in json.loads((folder / "labels.json").read_text()).items()}
    return Case(Volume.read(image), Volume.read(image.with_name("labels.nii.gz")).array == values[structure])
