"""Where the arithmetic runs, and in what precision."""

import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch

from qa_plugins.errors import InputError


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


def autocast(device: torch.device) -> AbstractContextManager[Any]:
    enabled = compute_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def active_dtype(tensor: torch.Tensor) -> torch.dtype:
    """The type that a matrix product of `tensor` has right now."""
    kind = tensor.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else tensor.dtype
