"""Where the arithmetic runs, and in what precision."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from qa_plugins.errors import InputError

logger = logging.getLogger(__name__)

# cuDNN's attention is compiled for each new length, which only training repays.
_READY_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _has_kernels(index: int) -> bool:
    """A binary serves later GPUs of its own generation, and PTX all later ones."""
    built = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    major, minor = torch.cuda.get_device_capability(index)
    return not built or any(
        int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major)
        for kind, number in built
    )


def default_cuda_device() -> int:
    """The first GPU that this build of torch can run on, or -1 for the CPU."""
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        if _has_kernels(index):
            return index
        logger.warning("%s It is not used.", _lacking(index))
    return -1


def usable_cuda_devices() -> list[int]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return list(filter(_has_kernels, range(count)))


def _lacking(index: int) -> str:
    return (
        f"torch {torch.__version__} has no kernels for GPU {index}, "
        f"{torch.cuda.get_device_name(index)}. pytorch.org lists builds for older CUDA versions."
    )


def chosen_cuda_device(asked: int | None) -> int:
    if asked is None:
        return default_cuda_device()
    if 0 <= asked < torch.cuda.device_count() and not _has_kernels(asked):
        raise InputError(_lacking(asked))
    return asked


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
