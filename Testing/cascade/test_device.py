"""Which device computes, and what the user is told when torch fails."""

import numpy as np
import pytest
import torch

from NUIBSSegmentLib.cascade import device
from NUIBSSegmentLib.errors import MissingPackagesError

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "CUDA error: out of memory",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
        "GET was unable to find an engine to execute this computation",
        "MPS backend out of memory (MPS allocated: 9.01 GB, other allocations: 0.1 GB, max allowed: 9.07 GB).",
    ],
)
def test_each_error_of_a_full_gpu_is_recognised(message):
    assert device.is_gpu_failure(RuntimeError(message)) and device.is_gpu_failure(torch.cuda.OutOfMemoryError())


def test_a_bug_or_a_full_cpu_is_no_gpu_failure():
    for mistake in (lambda: torch.ones(2) @ torch.ones(3), lambda: torch.empty(2**60)):
        with pytest.raises(RuntimeError) as failure:
            mistake()
        assert not device.is_gpu_failure(failure.value)


def _lacking(where):
    if where.type == "mps":
        raise NotImplementedError("The operator is not currently implemented for the MPS device.")
    return np.zeros(9)


@pytest.mark.parametrize(
    ("trial", "chosen"),
    [
        (lambda where: np.linspace(-8, 8, 9) + 1e-3 * (where.type == "mps"), "mps"),
        (lambda where: np.eye(9)[0] * (where.type == "mps"), "cpu"),
        (lambda where: np.full(9, np.nan if where.type == "mps" else 0), "cpu"),
        (_lacking, "cpu"),
        (None, "cpu"),
    ],
)
def test_apples_gpu_is_taken_only_if_its_trial_agrees_with_the_cpu(monkeypatch, trial, chosen):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(device, "_convolves", lambda name: name != "cuda")
    assert device.choose_device.__wrapped__("auto", trial).type == chosen


def test_a_torch_that_cannot_use_numpy_is_named(monkeypatch):
    def from_numpy(array):
        raise RuntimeError("Numpy is not available")

    monkeypatch.setattr(torch, "from_numpy", from_numpy)
    with pytest.raises(MissingPackagesError, match=f"cannot work with NumPy {np.__version__}.*numpy<2"):
        device.choose_device.__wrapped__("cpu")


@pytest.mark.parametrize(
    ("cause", "told"),
    [
        (ModuleNotFoundError("No module named 'torch'", name="torch"), "Install them"),
        (ModuleNotFoundError("No module named 'sympy'", name="sympy"), "did not load: No module named 'sympy'"),
        (
            OSError('[WinError 1114] A DLL routine failed.\nError loading "c10.dll".'),
            'failed. Error loading "c10.dll". Mend',
        ),
    ],
)
def test_the_cause_of_a_failed_import_is_told(cause, told):
    with pytest.raises(MissingPackagesError, match=told):
        raise MissingPackagesError from cause
