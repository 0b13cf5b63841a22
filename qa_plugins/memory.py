"""Tunes glibc's allocator for tensors on a CPU. Elsewhere, these do nothing."""

import ctypes
import platform
from functools import cache

_FAST_BINS, _TRIM_THRESHOLD, _MMAP_THRESHOLD = 1, -1, -3  # from malloc.h


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Keeps freed tensors' pages. Faulting them in again takes a fifth of a training step."""
    if libc := _glibc():
        libc.mallopt(_MMAP_THRESHOLD, 256 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_FAST_BINS, 0)  # their scraps keep the holes beside them from merging


def release_freed_memory() -> None:
    """Hands the kept pages back, or the holes between live blocks add up over an epoch."""
    if libc := _glibc():
        libc.malloc_trim(0)
