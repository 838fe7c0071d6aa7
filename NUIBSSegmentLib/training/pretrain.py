"""Trains general weights, such as the bundled ones. Run it again to resume from its checkpoint.

torchrun --nproc-per-node 2 -m NUIBSSegmentLib.training.pretrain FOLDER --anatomy LABEL_MAPS
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from ..cascade.model_file import write_model
from ..cascade.network import Network
from ..cascade.weights import arrays_of, load_network
from .dense_task import DenseTask
from .general_episodes import general_episodes
from .process_group import ProcessGroup
from .simulation.label_maps import read_label_maps
from .trainer import Trainer

STEPS = 40_000
LEARNING_RATE = 1.5e-3


def pretrain(
    folder: Path,
    steps: int = STEPS,
    start: Path | None = None,
    anatomy: Path | None = None,
    minutes: float | None = None,
) -> None:
    """Train for `steps` in all, keeping `checkpoint.npz` and `weights.npz` in `folder` up to date.

    :param start: the weights that a new run begins from, in place of random ones.
    :param anatomy: a folder of label maps and labelled scans to learn from, besides synthetic scans.
    :param minutes: train for this long in all, in place of `steps`.
    """
    label_maps = read_label_maps(anatomy) if anatomy else []

    def task(rng: np.random.Generator) -> DenseTask:
        network = load_network(start) if start else Network()
        return DenseTask(network, general_episodes(label_maps, rng), LEARNING_RATE, rng)

    folder.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(task, folder / "checkpoint.npz", ProcessGroup(), averaging=0.997)
    trainer.run(
        lambda: trainer.seconds / 60 / minutes if minutes else trainer.step / steps,
        lambda: write_model(folder / "weights.npz", arrays_of(trainer.network)),
    )


def main() -> None:
    """The command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--minutes", type=float, help="train for this long in all, in place of --steps")
    parser.add_argument("--start-from", type=Path, metavar="WEIGHTS")
    parser.add_argument("--anatomy", type=Path, help="holds SET/CASE/labels.nii.gz, some with image.nii.gz beside them")
    args = parser.parse_args()
    pretrain(args.folder, args.steps, args.start_from, args.anatomy, args.minutes)


if __name__ == "__main__":
    main()
