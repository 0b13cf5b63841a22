"""Runs independent jobs side by side, each on its share of the processor's threads.

A small layer divides badly among threads, so that is faster than all threads on each job in turn.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from qa_plugins.memory import share_heap_between_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_THREADS = 2  # more would wait for each other's Python, and each holds a job's memory
_here = threading.local()


def has_worker_threads() -> bool:
    """Only OpenMP counts threads for each caller separately."""
    wide = torch.get_num_threads() >= WORKER_THREADS and torch.backends.openmp.is_available()
    return wide and not getattr(_here, "is_worker", False)


def side_by_side(job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map(job, items)` without gradients, under the caller's autocast."""
    narrow = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")
    inference = torch.is_inference_mode_enabled()

    def run(item: Item) -> Result:
        with torch.inference_mode(inference), torch.no_grad(), torch.autocast("cpu", *narrow):
            return job(item)

    if not has_worker_threads():
        return map(run, items)
    # Each caller has its own, so that a server's short requests never queue behind a long one.
    setting = os.getpid(), torch.get_num_threads()
    if getattr(_here, "setting", None) != setting:
        share_heap_between_threads()
        _here.setting = setting
        _here.workers = ThreadPoolExecutor(WORKER_THREADS, "qa-worker", _enter_worker, setting[1:])
    return _here.workers.map(run, items)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Gives this thread's job random numbers of its own, whatever runs beside it."""
    _here.generator = torch.Generator().manual_seed(seed)
    try:
        yield
    finally:
        _here.generator = None


def generator() -> torch.Generator | None:
    """What a module draws from. None, for torch's own, outside `seeded`."""
    return getattr(_here, "generator", None)


def _enter_worker(threads: int) -> None:
    _here.is_worker = True
    torch.get_num_threads()  # a thread's first use of torch would undo the next line
    torch.set_num_threads(threads // WORKER_THREADS)
    # That also set the default for threads yet to start, which another thread can set back.
    restorer = threading.Thread(target=torch.set_num_threads, args=(threads,))
    restorer.start()
    restorer.join()
