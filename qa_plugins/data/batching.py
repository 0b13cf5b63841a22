"""Groups windows of like length into batches, and turns a batch into tensors."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from allennlp.data import Batch, Instance, Vocabulary
from more_itertools import chunked

from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.data.windows import Window
from qa_plugins.squad.examples import BadRow

DEFAULT_BATCH_SIZE = 32
_BATCHES_SORTED_TOGETHER = 64

Question = TypeVar("Question", bound=list[Window] | BadRow)


def look_ahead(batch_size: int) -> int:
    """How many windows are sorted together. At batch size 1, each row is answered as it comes."""
    return 1 if batch_size == 1 else batch_size * _BATCHES_SORTED_TOGETHER


def pools(questions: Iterable[Question], batch_size: int) -> Iterator[list[Question]]:
    """Runs of whole questions whose windows are sorted together.

    Validation and prediction both batch this way, so that they round alike in bf16.
    """
    pool: list[Question] = []
    size = 0
    for question in questions:
        pool.append(question)
        size += 1 if isinstance(question, BadRow) else len(question)
        if size >= look_ahead(batch_size):
            yield pool
            pool, size = [], 0
    if pool:
        yield pool


def sorted_batches(windows: Iterable[Window], batch_size: int) -> Iterator[list[Window]]:
    ranked = sorted(windows, key=lambda window: (-len(window.passage), -len(window.question)))
    return chunked(ranked, batch_size)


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
    tensors = Batch(instances).as_tensor_dict()
    return tensors if device.type == "cpu" else _sent(tensors, device)


def _sent(value: Any, device: torch.device) -> Any:
    if isinstance(value, dict):
        return {key: _sent(item, device) for key, item in value.items()}
    if isinstance(value, torch.Tensor):  # pinned, so that the copy does not wait for the GPU
        return value.pin_memory().to(device, non_blocking=True)
    return value
