"""Remembers on disk how a large file's texts split into words. Only positions are stored."""

import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path

import numpy as np
from more_itertools import chunked

from qa_plugins.answering import words as splitting
from qa_plugins.answering.characters import encodable
from qa_plugins.answering.text import Text
from qa_plugins.cache import Store, digest

Words = dict[str, list[str]]  # by source

_CACHED_FROM_CHARACTERS = 5_000_000  # less is split in about a second
_CACHE_GIGABYTES = 1
_TEXTS_TOGETHER = 2000


def remembered_words(sources: Iterable[str]) -> Words:
    """What `qa_spacy` makes of each text, or nothing if they are too few to gain."""
    distinct = list(dict.fromkeys(sources))
    if sum(map(len, distinct)) < _CACHED_FROM_CHARACTERS:
        return {}
    rules = digest(version("spacy"), Path(splitting.__file__).read_bytes())
    groups = list(chunked(distinct, _TEXTS_TOGETHER))
    stored = Store("words", _CACHE_GIGABYTES).fetch(
        [digest(rules, *group) for group in groups],
        lambda missing: [_positions(groups[index]) for index in missing],
    )
    return dict(zip(distinct, chain(*map(_words, groups, stored)), strict=True))


def _positions(sources: Sequence[str]) -> bytes:
    """How many words each text has, then where they all start and end in the joined texts."""
    words = [splitting.WordSplitter().split(source).words for source in sources]
    joined = Text(" ".join(sources), list(chain(*words)), splitting.word_offsets)
    return np.concatenate([list(map(len, words)), *joined.offsets], dtype=np.int32).tobytes()


def _words(sources: Sequence[str], stored: bytes) -> list[list[str]]:
    counts, places = np.split(np.frombuffer(stored, np.int32), [len(sources)])
    joined = encodable(" ".join(sources))
    words = map(sys.intern, map(joined.__getitem__, map(slice, *places.reshape(2, -1).tolist())))
    return [list(islice(words, count)) for count in counts.tolist()]
