"""Model files: NumPy archives of half-precision weights, with a format version and no pickle."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..image.atomic import replacing
from ..image.npz import DAMAGE, open_npz
from .network import Network

FORMAT_VERSION = 1
MOST_UNPACKED_BYTES = 2**28
BUNDLED = Path(__file__).with_name("bundled.npz")


def save_network(network: Network, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {name: weight.cpu().half().numpy() for name, weight in network.state_dict().items()}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


def load_network(path: str | os.PathLike[str]) -> Network:
    with torch.random.fork_rng(devices=[]):  # the caller's seed is left alone
        network = Network()
    try:
        with open(path, "rb") as file:
            arrays = open_npz(file, MOST_UNPACKED_BYTES)
            if (version := int(arrays["format_version"])) <= FORMAT_VERSION:
                weights = {name: np.asarray_chkfinite(arrays[name], np.float32) for name in network.state_dict()}
                network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()}, assign=True)
    except DAMAGE as error:
        raise InputError(f"{path} is missing, damaged or not a NUIBSSegment model. Choose another file.") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} is a model from a newer NUIBSSegment. Update NUIBSSegment to use it.")
    return network.requires_grad_(False)
