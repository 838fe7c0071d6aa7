"""Networks to and from the arrays of a model file, in half precision."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import torch

from .model_file import FilePath, open_model
from .network import CUBE_CHANNELS, Network

AnyNetwork = TypeVar("AnyNetwork", bound=torch.nn.Module)
EARLY_WIDTHS = [48, 96, 144]
"""Those of every model before version 3, whose files do not state them."""
MOST_LEVELS, MOST_WIDTH = 4, 768
FIRST_LAYER = "trunk.down.0.weight"


def arrays_of(network: torch.nn.Module) -> dict[str, np.ndarray]:
    """The weights and, for a dense network, its architecture."""
    arrays = {name: weight.cpu().half().numpy() for name, weight in network.state_dict().items()}
    return arrays | ({"architecture/widths": np.array(network.widths)} if isinstance(network, Network) else {})


def filled(make: Callable[[], AnyNetwork], arrays: Mapping[str, np.ndarray]) -> AnyNetwork:
    """A new network with the weights of `arrays`, ready for use."""
    with torch.random.fork_rng(devices=[]):  # the caller's seed is left alone
        network = make()
    weights = {name: np.asarray_chkfinite(arrays[name], np.float32) for name in network.state_dict()}
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network.requires_grad_(False).eval()


def load_network(path: FilePath) -> Network:
    """The dense network of a model file. Channels of the cube that the model has never seen get no weight."""
    with open_model(path) as arrays:
        version = int(arrays["format_version"])
        widths = EARLY_WIDTHS if version < 3 else arrays["architecture/widths"].astype(int).tolist()
        if not 0 < len(widths) <= MOST_LEVELS or not all(0 < width <= MOST_WIDTH for width in widths):
            raise ValueError("no network has these widths")
        by_cell = arrays[FIRST_LAYER].reshape(widths[0], 8, -1)
        padded = np.pad(by_cell, [(0, 0), (0, 0), (0, CUBE_CHANNELS - by_cell.shape[-1])]).reshape(widths[0], -1)
        weights = {**arrays, FIRST_LAYER: padded}
        return filled(lambda: Network(widths), weights)
