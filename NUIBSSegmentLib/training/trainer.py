"""The training loop, which resumes from its checkpoint."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from ..files.atomic import replacing
from ..files.npz import read_npz
from .process_group import ProcessGroup

CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 30, 0.1
MOST_CHECKPOINT_BYTES = 2**31


class Task(Protocol):
    """What is taught. `loss_module` holds the network and its loss, which is what DistributedDataParallel wraps."""

    network: Any
    loss_module: nn.Module

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """For the network, once it is on its device."""

    def loss(self, loss_module: nn.Module) -> Tensor:
        """Of the next batch, through `loss_module` as the process group has wrapped it."""

    def learning_rate(self, step: int, share_done: float) -> float:
        """For every optimiser, at this point of the run."""


class Trainer:
    """The checkpoint holds the weights, their running average, the optimisers' moments and how far the run has come.

    :param task_for: makes the task from a generator, which differs for each process and each resumption.
    """

    def __init__(
        self, task_for: Callable[[np.random.Generator], Task], checkpoint: Path, group: ProcessGroup, averaging: float
    ) -> None:
        self._checkpoint, self._group = checkpoint, group
        saved = self._read() if checkpoint.exists() else {}
        self.step, self.seconds = int(saved.get("step", 0)), float(saved.get("seconds", 0))
        torch.manual_seed(0)
        self.task = task_for(np.random.default_rng([group.rank, self.step]))
        network = self.task.network.to(group.device).requires_grad_(True).train()
        self._average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(averaging), use_buffers=True)
        self._optimisers = self.task.optimisers()
        if saved:
            network.load_state_dict(saved["network"])
            self._average.load_state_dict(saved["average"])
            for number, optimiser in enumerate(self._optimisers):
                moments = {int(index): state for index, state in saved[str(number)].items()}
                optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})

    @property
    def network(self) -> nn.Module:
        """The running average."""
        return self._average.module

    def run(self, share_done: Callable[[], float], on_checkpoint: Callable[[], None] = lambda: None) -> None:
        """Train until `share_done` reaches 1 in the leading process."""
        task, group = self.task, self._group
        loss_module, started = group.shared(task.loss_module), time.monotonic() - self.seconds
        share = self._agreed(share_done())
        saved_at, losses = (self.seconds, share), []
        form = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(total=1, initial=share, bar_format=form, disable=not group.leads, mininterval=2) as bar:
            while share < 1:
                (loss := task.loss(loss_module)).backward()
                nn.utils.clip_grad_norm_(loss_module.parameters(), 2.0)
                for optimiser in self._optimisers:
                    optimiser.param_groups[0]["lr"] = task.learning_rate(self.step, share)
                    optimiser.step()
                    optimiser.zero_grad()
                self._average.update_parameters(task.network)
                self.step, self.seconds = self.step + 1, time.monotonic() - started
                share = self._agreed(share_done())
                losses.append(loss.item())
                bar.update(share - bar.n)
                due = self.seconds > saved_at[0] + CHECKPOINT_SECONDS or share > saved_at[1] + CHECKPOINT_SHARE
                if group.leads_machine and (due or share == 1):
                    self._save()
                    on_checkpoint()
                    bar.set_postfix(step=self.step, loss=np.mean(losses))
                    saved_at, losses = (self.seconds, share), []

    def _agreed(self, share: float) -> float:
        return min(1.0, float(self._group.sum(np.array(share if self._group.leads else 0.0))))

    def _save(self) -> None:
        tensors = {f"network/{name}": value for name, value in self.task.network.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self._average.state_dict().items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in moments.items()}
        arrays: dict[str, Any] = {name: value.cpu().numpy() for name, value in tensors.items()}
        with replacing(self._checkpoint) as scratch:
            np.savez(scratch, step=self.step, seconds=self.seconds, **arrays)

    def _read(self) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        with self._checkpoint.open("rb") as file:
            complaint = f"The checkpoint {self._checkpoint} is damaged. Remove it, and training starts afresh."
            arrays = read_npz(file, MOST_CHECKPOINT_BYTES, complaint)
        for key, array in arrays.items():
            *folders, name = key.split("/")
            branch = tree
            for folder in folders:
                branch = branch.setdefault(folder, {})
            branch[name] = torch.tensor(array)
        return tree
