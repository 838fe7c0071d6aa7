import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from NUIBSSegmentLib.cascade.weights import load_network
from NUIBSSegmentLib.training.pretrain import pretrain
from NUIBSSegmentLib.training.simulation.synthetic_scans import synthetic_scan
from NUIBSSegmentLib.training.simulation.user import User


def test_a_seed_fixes_the_scene():
    first, again, other = (synthetic_scan(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert not np.array_equal(first.image, other.image)


@given(st.integers(0, 10_000))
def test_the_simulated_user_paints_the_truth_and_corrects_only_errors(seed):
    rng = np.random.default_rng(seed)
    _, truth, spacing_mm = synthetic_scan(rng)
    user = User(truth, spacing_mm, rng)
    user.sloppy = user.traces = False
    inside, outside = user.open()
    assert len(inside) and truth[tuple(inside.T)].all() and not truth[tuple(outside.T)].any()
    result = np.roll(truth, 3, axis=1)
    inside, outside = user.correct(result)
    assert len(inside) + len(outside)
    assert (truth & ~result)[tuple(inside.T)].all() and (result & ~truth)[tuple(outside.T)].all()


def test_training_resumes_from_its_checkpoint(tmp_path):
    pretrain(tmp_path, steps=1)
    first = load_network(tmp_path / "weights.npz").trunk.logits.weight
    pretrain(tmp_path, steps=3)
    with np.load(tmp_path / "checkpoint.npz") as checkpoint:
        assert checkpoint["step"] == checkpoint["1/0/step"] == checkpoint["average/n_averaged"] == 3
        assert not np.allclose(checkpoint["network/trunk.logits.weight"], first, atol=1e-4)
