"""Where the arithmetic runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from qa_plugins.errors import InputError

# cuDNN's attention is compiled for each new length, which only training repays.
_READY_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def default_cuda_device() -> int:
    return 0 if torch.cuda.is_available() else -1


@cache
def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # Without these instructions bf16 is emulated, and slower than fp32.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def compute_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the device has it, else fp32. `QA_PRECISION` overrides the choice."""
    name = os.environ.get("QA_PRECISION") or ("bf16" if _has_bf16(device) else "fp32")
    if name not in ("bf16", "fp32"):
        raise InputError(f"QA_PRECISION is '{name}', but must be bf16 or fp32")
    return torch.bfloat16 if name == "bf16" else torch.float32


@contextmanager
def autocast(device: torch.device) -> Iterator[None]:
    enabled = compute_dtype(device) == torch.bfloat16
    predicting_on_gpu = device.type == "cuda" and not torch.is_grad_enabled()
    with (
        torch.autocast(device.type, torch.bfloat16, enabled=enabled),
        sdpa_kernel(_READY_KERNELS) if predicting_on_gpu else nullcontext(),
    ):
        yield


def active_dtype(tensor: torch.Tensor) -> torch.dtype:
    """The type that a matrix product of `tensor` has right now."""
    kind = tensor.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else tensor.dtype
