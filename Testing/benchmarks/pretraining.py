"""How fast training prepares its windows, and how model files score on label maps that training holds back.

OMP_NUM_THREADS=1 python pretraining.py [MODEL ...]
"""

import itertools
import sys
import time

import numpy as np
import torch
from common import DATA, print_head, print_row

from NUIBSSegmentLib.cascade.device import fast_precision
from NUIBSSegmentLib.cascade.features import Features
from NUIBSSegmentLib.cascade.model_file import BUNDLED
from NUIBSSegmentLib.cascade.resampling import resampled
from NUIBSSegmentLib.cascade.weights import load_network
from NUIBSSegmentLib.cascade.window import CUBE
from NUIBSSegmentLib.training.episode import episode
from NUIBSSegmentLib.training.general_episodes import general_episodes
from NUIBSSegmentLib.training.simulation.anatomy_scans import anatomy_scans
from NUIBSSegmentLib.training.simulation.label_maps import read_label_maps

CPU = torch.device("cpu")


def windows_a_second(label_maps, episodes=120):
    """Simulation and features, without the network. Its answers are the truth."""
    started, count = time.process_time(), 0
    for samples in itertools.islice(general_episodes(label_maps, np.random.default_rng(0)), episodes):
        sample = next(samples)
        while sample:
            Features(sample.look, CPU)
            answer, count = 8 * resampled(torch.as_tensor(sample.truth).float(), CUBE).numpy() - 4, count + 1
            sample = next(_sent(samples, answer), None)
    return count / (time.process_time() - started)


def _sent(samples, answer):
    try:
        yield samples.send(answer)
    except StopIteration:
        return


def first_look_dice(model, samples):
    network, scores = load_network(model), []
    for sample in samples:
        with fast_precision(CPU):
            found = network.trunk(Features(sample.look, CPU).cube[None])[0][0] > 0
        truth = resampled(torch.as_tensor(sample.truth).float(), CUBE) > 0.5
        scores.append(float(2 * (found & truth).sum() / (found.sum() + truth.sum() + 1)))
    return np.mean(scores)


if __name__ == "__main__":
    print_head("Scans", "Windows a second")
    print_row("Synthetic", windows_a_second([]), digits=1)
    print_row("With anatomy", windows_a_second(read_label_maps(DATA / "training")), digits=1)
    rng, held_back = np.random.default_rng(0), read_label_maps(DATA / "training", held_back=True)
    samples = [next(episode(scan, rng)) for source in held_back * 8 for scan in anatomy_scans(source, rng)]
    print_head("Model", f"Dice of {len(samples)} first looks")
    for model in sys.argv[1:] or [BUNDLED]:
        print_row(str(model), first_look_dice(model, samples))
