import numpy as np
import pytest
import torch

from NUIBSSegmentLib.training.optimisers import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(48, 432), (384, 96), (48, 48)])
@pytest.mark.parametrize("decades", [0, 3, 8])
def test_singular_values_follow_the_newton_schulz_polynomial(shape, decades):
    """However many `decades` they span."""
    left, values, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    values = values * np.logspace(0, -decades, len(values))
    result = orthogonalised(torch.tensor(left * values @ right, dtype=torch.float32)).numpy()
    values /= np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert np.linalg.norm(result - left * values @ right, 2) < 0.02


def test_muon_fits_a_matrix():
    target = torch.randn(8, 24, generator=torch.Generator().manual_seed(0))
    weight = torch.zeros_like(target, requires_grad=True)
    optimiser = Muon([weight], weight_decay=0)
    for rate in np.linspace(0.1, 0, 400):
        optimiser.param_groups[0]["lr"] = rate
        (weight - target).square().sum().backward()
        optimiser.step()
        optimiser.zero_grad()
    assert (weight - target).abs().max() < 0.05
