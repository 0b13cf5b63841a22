"""Groups windows of like length into batches, and turns a batch into tensors."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import torch
from allennlp.data import Batch, Instance, Vocabulary
from more_itertools import chunked
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from qa_plugins.answering.pools import look_ahead
from qa_plugins.answering.windows import Window
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.device import compute_dtype

_CPU_TOKENS_AT_ONCE = 5120
_GPU_BYTES_A_TOKEN = 750_000  # about twice what the hungriest experiment was seen to take
_GPU_TOKENS_AT_ONCE = 40_000  # that experiment then takes under 16 GB on a card of any size
_ORDINARY_LENGTH = 200  # tokens of a longer window count for more, as attention's memory does


def sorted_batches(windows: Iterable[Window], batch_size: int) -> Iterator[list[Window]]:
    return chunked(sorted(windows, key=_lengths, reverse=True), batch_size)


def _lengths(window: Window) -> tuple[int, int]:
    joined = window.passage.text.piece_ids is not None  # a transformer pads the two as one
    return len(window.passage) + joined * len(window.question), len(window.question)


def shuffled_batches(
    windows: Sequence[Window], batch_size: int, generator: random.Random
) -> list[list[Window]]:
    shuffled = chunked(generator.sample(windows, len(windows)), look_ahead(batch_size))
    batches = [batch for pool in shuffled for batch in sorted_batches(pool, batch_size)]
    generator.shuffle(batches)
    return batches


def to_tensors(
    instances: list[Instance], reader: SquadReader, vocab: Vocabulary, device: torch.device
) -> dict[str, Any]:
    for instance in instances:
        reader.apply_token_indexers(instance)
        instance.index_fields(vocab)
    return to_device(Batch(instances).as_tensor_dict(), device)


def to_device(tensors: dict[str, Any], device: torch.device) -> dict[str, Any]:
    if device.type == "cpu":
        return tensors
    # Pinned, so that the copy does not wait for the GPU.
    return tree_map_only(Tensor, lambda t: t.pin_memory().to(device, non_blocking=True), tensors)


def micro_batch_tokens(model: nn.Module) -> int:
    """How many tokens to learn from at once.

    On a CPU, smaller micro-batches keep fp32 states in the cache, but LSTMs gain more from rows.
    """
    if (device := next(model.parameters()).device).type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
        return min(memory // _GPU_BYTES_A_TOKEN, _GPU_TOKENS_AT_ONCE)
    recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())
    narrow = compute_dtype(torch.device("cpu")) == torch.bfloat16
    return _CPU_TOKENS_AT_ONCE if recurrent or narrow else _CPU_TOKENS_AT_ONCE // 2


def micro_batches(
    batch: dict[str, Any], limit: int, threads: int = 1
) -> Iterator[tuple[dict[str, Any], float]]:
    """Splits a batch of long windows, since memory would otherwise follow the longest.

    Each micro-batch comes with its share of the rows. Each of the `threads` gets as many.
    """
    windows = batch.get("metadata")
    if not windows or "span" not in batch:
        yield batch, 1.0
        return
    length = max(len(window.passage) for window in windows)
    tokens = len(windows) * length * max(length / _ORDINARY_LENGTH, 1)
    size = math.ceil(len(windows) / (threads * math.ceil(tokens / limit / threads)))
    for start in range(0, len(windows), size):
        rows = slice(start, start + size)
        sliced = tree_map_only(Tensor, itemgetter(rows), batch | {"metadata": None})
        yield sliced | {"metadata": windows[rows]}, len(windows[rows]) / len(windows)
