"""Reads the rows of a request, counts the work that they ask for, and answers them."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from qa_plugins.answering.answers import Answer, Failure
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.retrieval import Searchable, retrieved
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.datasets.layouts import CONTEXT_KEYS, ID_KEYS, example_from
from qa_plugins.errors import InputError
from qa_plugins.serving.queues import Checkpoint
from qa_plugins.serving.schemas import Options

_PASSAGE_KEYS = ("contexts", *CONTEXT_KEYS)
_READ_KEYS = {"question", *_PASSAGE_KEYS, *ID_KEYS}
_WINDOWS_A_SEARCH = 12  # with reading what it finds
_BYTES_A_TOKEN = 4
_CANDIDATES_A_WINDOW = 100  # decoding this many is counted as reading the window again
_PADDING_RATIO = 1.6  # passages that differ by more are batched apart


class Question(NamedTuple):
    row: Example | BadRow
    options: Options
    documents: Searchable | None = None  # if its passages are yet to be found


class Answerer:
    """With `documents`, it answers from them the rows that bring no context."""

    def __init__(self, reader: Reader, documents: Searchable | None) -> None:
        self._reader, self._documents = reader, documents

    def read(self, row: Any, options: Options) -> Question:
        if not isinstance(row, dict):
            return Question(example_from(row), options)
        has_context = any(row.get(key) is not None for key in _PASSAGE_KEYS)
        documents = None if has_context else self._documents
        # Labels are of no use here, and reading them is work that `windows` does not count.
        unlabelled = {key: row[key] if key in _READ_KEYS else None for key in row}
        example = example_from(unlabelled, needs_context=documents is None)
        try:
            return Question(example, options.overridden_by(row), documents)
        except InputError as error:
            return Question(BadRow(str(error), example.id), options)

    def windows(self, question: Question) -> float:
        """An estimate. Every passage takes a window, however short, and each holds the question."""
        row, options, documents = question
        if isinstance(row, BadRow):
            return 1
        step = _BYTES_A_TOKEN * self._reader.windower.stride
        count = len(row.contexts) + sum(map(_size, row.contexts)) / step
        each = 1 + _size(row.question) / step + (options.top_k or 0) / _CANDIDATES_A_WINDOW
        return each * (count if documents is None else _WINDOWS_A_SEARCH)

    def answer(self, questions: Sequence[Question], checkpoint: Checkpoint) -> list[dict[str, Any]]:
        reader = copy.copy(self._reader)
        reader.on_progress = checkpoint
        rows, groups = [], defaultdict[Options, list[Example | BadRow]](list)
        for row, options, documents in questions:
            if documents is not None and isinstance(row, Example):
                checkpoint()
                row = retrieved(row, documents)
            rows.append(row)
            groups[options].append(row)
        found: dict[Example | BadRow, Answer | Failure] = {}
        for options, group in groups.items():
            for alike in _alike(group) if getattr(reader.backend, "pads", True) else [group]:
                found.update(zip(alike, reader.answer_many(alike, **dict(options)), strict=True))
        return [found[row].to_json() for row in rows]


def _size(text: str) -> int:
    """Bytes follow tokens across scripts better than characters do."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _length(row: Example | BadRow) -> int:
    return len(row.question) + sum(map(len, row.contexts)) if isinstance(row, Example) else 0


def _alike(rows: list[Example | BadRow]) -> Iterator[list[Example | BadRow]]:
    """A few dozen chance rows in one batch would be half padding."""
    group: list[Example | BadRow] = []
    for row in sorted(rows, key=_length, reverse=True):
        if group and _length(group[0]) > _PADDING_RATIO * _length(row):
            yield group
            group = []
        group.append(row)
    yield group
