"""Networks to and from the arrays of a model file, in half precision."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import torch

from .model_file import FilePath, open_model
from .network import WIDTHS, Network

AnyNetwork = TypeVar("AnyNetwork", bound=torch.nn.Module)


def arrays_of(network: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: weight.cpu().half().numpy() for name, weight in network.state_dict().items()}


def filled(make: Callable[[], AnyNetwork], arrays: Mapping[str, np.ndarray]) -> AnyNetwork:
    with torch.random.fork_rng(devices=[]):  # the caller's seed is left alone
        network = make()
    weights = {name: np.asarray_chkfinite(arrays[name], np.float32) for name in network.state_dict()}
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network.requires_grad_(False).eval()


def load_network(path: FilePath) -> Network:
    with open_model(path) as arrays:
        return filled(Network, _upgraded(arrays) if int(arrays["format_version"]) == 1 else arrays)


def _upgraded(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Version 1 lacks the layout's four channels, which are the last of each folded cell. They get no weight."""
    name = "trunk.down.0.weight"
    by_cell = arrays[name].reshape(WIDTHS[0], 8, -1)
    return {**arrays, name: np.pad(by_cell, [(0, 0), (0, 0), (0, 4)]).reshape(WIDTHS[0], -1)}
