"""Makes batches in other processes, since a GPU takes them faster than one core makes them."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from torch.utils.data import DataLoader

Item = TypeVar("Item")

_MOST_WORKERS = 3
_FEWEST_BATCHES = 500  # fewer would not repay starting the workers


def useful_workers(device: torch.device, batches: int) -> int:
    """Workers are forked, so that they share the data. Only Linux does that safely."""
    if device.type == "cpu" or sys.platform != "linux" or batches < _FEWEST_BATCHES:
        return 0
    return min(len(os.sched_getaffinity(0)) // torch.cuda.device_count() - 1, _MOST_WORKERS)


def prefetched(
    make: Callable[[Item], dict[str, Any]], items: Sequence[Item], workers: int
) -> Iterator[dict[str, Any]]:
    """`map(make, items)`, where `make` gives CPU tensors."""
    if workers < 1:
        yield from map(make, items)
        return
    # As arrays, which go through a pipe. Tensors would need shared memory, which containers lack.
    loader: DataLoader[Any] = DataLoader(
        items,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=lambda item: tree_map_only(Tensor, Tensor.numpy, make(item)),  # type: ignore[arg-type]
        num_workers=workers,
        prefetch_factor=4,
        multiprocessing_context="fork",
        generator=torch.Generator(),
    )
    for arrays in loader:
        yield tree_map_only(np.ndarray, torch.from_numpy, arrays)
