"""Where the network runs, on which threads, and in which precision."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import ThreadpoolController

from ..errors import InputError


@functools.cache
def choose_device(name: str = "auto") -> torch.device:
    """The named torch device. "auto" is the GPU if a real convolution runs on it, and otherwise the CPU."""
    try:
        device = torch.device("cuda" if name == "auto" else name)
        ones = torch.ones(1, 1, 3, 3, 3, device=device)
        torch.nn.functional.conv3d(ones, ones).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # a build without CUDA raises AssertionError
        if name == "auto":
            return torch.device("cpu")
        raise InputError(f"The device '{name}' cannot run the network. Use 'auto' or 'cpu'.") from error
    return device


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's idle threads spin on the cores that torch's need, which makes two cores slower than one."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


_thread_pools = functools.cache(ThreadpoolController)


def fast_precision(device: torch.device) -> torch.autocast:
    """A context with bfloat16 on CPUs that compute it natively, where it is about three times as fast."""
    native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
