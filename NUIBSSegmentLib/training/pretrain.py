"""Trains the bundled weights on synthetic scans. Run it again to resume from its checkpoint.

torchrun --nproc-per-node 2 -m NUIBSSegmentLib.training.pretrain FOLDER
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from ..cascade.model_file import write_model
from ..cascade.network import Network
from ..cascade.weights import arrays_of, load_network
from .dense_task import DenseTask, synthetic_episodes
from .process_group import ProcessGroup
from .trainer import Trainer

STEPS = 23_800
LEARNING_RATE = 2e-3


def pretrain(folder: Path, steps: int = STEPS, start: Path | None = None) -> None:
    """Train for `steps` in all, keeping `checkpoint.npz` and `weights.npz` in `folder` up to date.

    A new run begins from the weights in `start`, or from random ones.
    """

    def task(rng: np.random.Generator) -> DenseTask:
        return DenseTask(load_network(start) if start else Network(), synthetic_episodes(rng), LEARNING_RATE, rng)

    folder.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(task, folder / "checkpoint.npz", ProcessGroup(), averaging=0.995)
    trainer.run(lambda: trainer.step / steps, lambda: write_model(folder / "weights.npz", arrays_of(trainer.network)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--start-from", type=Path, metavar="WEIGHTS")
    args = parser.parse_args()
    pretrain(args.folder, args.steps, args.start_from)


if __name__ == "__main__":
    main()
