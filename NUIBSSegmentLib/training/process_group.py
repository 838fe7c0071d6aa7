"""The processes that `torchrun` has started, or this one alone. They exchange tensors only."""

from __future__ import annotations

import os

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from ..cascade.device import choose_device


class ProcessGroup:
    """This process's place among those that train together.

    :ivar leads: whether this is the one process that reports, and writes the results.
    :ivar leads_machine: whether this is the one process on its machine that writes and removes checkpoints.
    """

    def __init__(self, device: str = "auto") -> None:
        if distributed.is_torchelastic_launched() and not distributed.is_initialized():
            distributed.init_process_group("gloo")
        self.rank, self.size = (distributed.get_rank(), distributed.get_world_size()) if self._joined else (0, 1)
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        self.leads, self.leads_machine = self.rank == 0, local_rank == 0
        if device in ("auto", "cuda") and torch.cuda.is_available():
            torch.cuda.set_device(local_rank % torch.cuda.device_count())
        self.device = choose_device(device)

    def shared(self, module: torch.nn.Module) -> torch.nn.Module:
        """With gradients that are averaged over the group."""
        return DistributedDataParallel(module) if self._joined else module

    def sum(self, array: np.ndarray) -> np.ndarray:
        """Over all processes, each of which must call this."""
        tensor = torch.tensor(array)
        if self._joined:
            distributed.all_reduce(tensor)
        return tensor.numpy()

    @property
    def _joined(self) -> bool:
        return bool(distributed.is_initialized())
