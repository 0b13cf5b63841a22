"""Tunes Python's collector and, where there is one, glibc's allocator."""

import ctypes
import gc
import mmap
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_FAST_BINS, _TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = 1, -1, -3, -8  # from malloc.h
_STATUS = Path("/proc/self/statm")
_libc: ctypes.CDLL | None = None


def own_process() -> None:
    """Our commands call this. In anybody else's program, the allocator is left as it is."""
    global _libc
    _libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and _STATUS.exists() else None


def _resident_bytes() -> int:
    return int(_STATUS.read_bytes().split()[1]) * mmap.PAGESIZE


class FreedMemory:
    """Keeps freed tensors' pages for the next batch, up to an allowance.

    By default they go back to the kernel, and faulting them in again takes a fifth of a training
    step. Keeping them all lets the holes between live blocks add up to many gigabytes.
    """

    def __init__(self, allowance_gigabytes: float) -> None:
        self._allowance, self._ceiling = allowance_gigabytes * 2**30, 0.0
        if libc := _libc:
            libc.mallopt(_MMAP_THRESHOLD, 256 * 2**20)
            libc.mallopt(_TRIM_THRESHOLD, 2**30)
            libc.mallopt(_FAST_BINS, 0)  # their scraps keep the holes beside them from merging

    def release_if_over(self) -> None:
        if (libc := _libc) and _resident_bytes() > self._ceiling:
            libc.malloc_trim(0)
            self._ceiling = _resident_bytes() + self._allowance


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and no garbage, where looking for some is slow."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def share_heap_between_threads() -> None:
    """A new thread would otherwise get small heaps of its own, which are not kept."""
    if libc := _libc:
        libc.mallopt(_ARENA_MAX, 1)
