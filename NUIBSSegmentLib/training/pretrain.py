"""Trains the bundled weights on synthetic scenes. Run it again to resume from its checkpoint.

torchrun --nproc-per-node 2 -m NUIBSSegmentLib.training.pretrain FOLDER
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

from ..cascade.device import choose_device, fast_precision
from ..cascade.network import Network
from ..cascade.weights import load_network, save_network
from ..image.atomic import replacing
from .episode import Episode, Lesson, episode
from .loss import head_loss, trunk_loss
from .scenes import Scene, random_scene

STEPS = 8_500
LESSONS_A_STEP = 3
OPEN_EPISODES = 24
EPISODES_A_SCENE = 2
LEARNING_RATE = 2e-3
CHECKPOINT_STEPS = 100


class Pupil(torch.nn.Module):
    """The network and its loss as one module, which is what DistributedDataParallel wraps."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        super().__init__()
        self.network, self.rng = network, rng

    def forward(self, lessons: list[Lesson]) -> tuple[torch.Tensor, torch.Tensor]:
        device = next(self.parameters()).device
        with fast_precision(device):
            cubes = torch.as_tensor(np.stack([lesson.inputs.cube for lesson in lessons]), device=device)
            logits, contexts = self.network.trunk(cubes)
        losses = [
            trunk_loss(lesson, logit) + 0.5 * head_loss(lesson, logit, context, self.network.head, self.rng)
            for lesson, logit, context in zip(lessons, logits, contexts, strict=True)
        ]
        return torch.stack(losses).mean(), logits.detach()


class Classroom:
    """Many episodes under way at once, so that consecutive lessons are unrelated."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._fresh = self._episodes()
        self.open = [next(self._fresh) for _ in range(OPEN_EPISODES)]

    def _episodes(self) -> Iterator[tuple[Episode, Lesson]]:
        while True:
            scenes = [random_scene(self.rng) for _ in range(8)]
            for image, truth, spacing_mm in scenes * EPISODES_A_SCENE:
                order, flips = self.rng.permutation(3), np.flatnonzero(self.rng.random(3) < 0.5)
                image, truth = (np.flip(array.transpose(order), tuple(flips)).copy() for array in (image, truth))
                lessons = episode(Scene(image, truth, spacing_mm[order]), self.rng)
                yield lessons, next(lessons)

    def teach(self, pupil: torch.nn.Module) -> torch.Tensor:
        """The loss on a few lessons, whose episodes then go on from the pupil's answers."""
        chosen = self.rng.choice(OPEN_EPISODES, LESSONS_A_STEP, replace=False)
        loss, logits = pupil([self.open[index][1] for index in chosen])
        for index, answer in zip(chosen, logits.cpu().numpy(), strict=True):
            lessons = self.open[index][0]
            try:
                self.open[index] = lessons, lessons.send(answer)
            except StopIteration:
                self.open[index] = next(self._fresh)
        return loss


class Progress:
    """All that a run needs to resume: the weights, their running average and the optimisers' moments."""

    def __init__(self, path: Path, device: torch.device, start: Path | None) -> None:
        torch.manual_seed(0)
        self.path, self.step = path, 0
        self.network = (load_network(start).requires_grad_(True) if start else Network()).to(device)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(0.995))
        named = dict(self.network.named_parameters())
        hidden = {name for name, weight in named.items() if weight.ndim == 2 and "logit" not in name}
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Muon(
                [named[name] for name in sorted(hidden)], weight_decay=0.05, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW([named[name] for name in sorted(named.keys() - hidden)], weight_decay=0),
        ]
        if path.exists():
            self._restore()

    def save(self) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in moments.items()}
        arrays: dict[str, Any] = {name: value.cpu().numpy() for name, value in tensors.items()}
        with replacing(self.path) as scratch:
            np.savez(scratch, step=self.step, **arrays)

    def _restore(self) -> None:
        tree: dict[Any, Any] = {}
        with np.load(self.path) as arrays:
            for key, array in arrays.items():
                *folders, name = (int(part) if part.isdigit() else part for part in key.split("/"))
                branch = tree
                for folder in folders:
                    branch = branch.setdefault(folder, {})
                branch[name] = torch.tensor(array)
        self.step = int(tree["step"])
        self.network.load_state_dict(tree["network"])
        self.average.load_state_dict(tree["average"])
        for number, optimiser in enumerate(self.optimisers):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": tree[number]})


def pretrain(folder: Path, steps: int = STEPS, start: Path | None = None) -> None:
    """Train for `steps` in all, keeping `checkpoint.npz` and `weights.npz` in `folder` up to date.

    A new run begins from the weights in `start`, or from random ones.
    """
    folder.mkdir(parents=True, exist_ok=True)
    device, rank = choose_device(), int(os.environ.get("RANK", 0))
    progress = Progress(folder / "checkpoint.npz", device, start)
    rng = np.random.default_rng([rank, progress.step, steps])
    pupil: torch.nn.Module = Pupil(progress.network, rng)
    if distributed.is_initialized():
        pupil = DistributedDataParallel(pupil)
    classroom, mean_loss = Classroom(rng), 0.0
    for step in (
        bar := trange(progress.step, steps, initial=progress.step, total=steps, disable=rank > 0, mininterval=5)
    ):
        loss = classroom.teach(pupil)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(pupil.parameters(), 2.0)
        for optimiser in progress.optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, (step + 1) / 50, (steps - step) / (0.6 * steps))
            optimiser.step()
            optimiser.zero_grad()
        progress.average.update_parameters(progress.network)
        progress.step = step + 1
        mean_loss += loss.item() / CHECKPOINT_STEPS
        if rank == 0 and (progress.step % CHECKPOINT_STEPS == 0 or progress.step == steps):
            progress.save()
            save_network(cast(Network, progress.average.module), folder / "weights.npz")
            bar.set_postfix(loss=mean_loss)
            mean_loss = 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--start-from", type=Path, metavar="WEIGHTS")
    args = parser.parse_args()
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("gloo")
    pretrain(args.folder, args.steps, args.start_from)


if __name__ == "__main__":
    main()
