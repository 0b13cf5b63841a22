"""Runs of whole questions whose windows are scored together."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from qa_plugins.answering.windows import Window
from qa_plugins.datasets.examples import BadRow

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
