"""A tokenised text, and the stretch of one that a model reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from qa_plugins.answering.cleaning import Cleaned
from qa_plugins.answering.edges import Units
from qa_plugins.errors import InputError

NO_ANSWER_TOKEN = "@@UNKNOWN@@"  # AllenNLP's <unk>, at position 0 of every passage

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """A bounded cache of a function, which `map(memo.__getitem__, keys)` reads at C speed."""

    def __init__(self, function: Callable[[K], V], limit: int = 300_000) -> None:
        self._function, self._limit = function, limit

    def __missing__(self, key: K) -> V:
        if len(self) >= self._limit:
            self.clear()
        value = self[key] = self._function(key)
        return value


class Offsets(NamedTuple):
    """Each token's characters in the text that was split."""

    starts: np.ndarray
    ends: np.ndarray


class Text:
    """`source` is what the model sees. Questions need no offsets, so those are lazy."""

    def __init__(
        self,
        source: str,
        words: list[str],
        find_offsets: Callable[["Text"], Offsets],
        piece_ids: np.ndarray | None = None,
    ) -> None:
        self.source = source
        self.cleaned = Cleaned(source, source)  # set by the Windower
        self.words = words
        self.piece_ids = piece_ids  # set when the tokens are a transformer's own
        self.tags: np.ndarray | None = None  # set by `tagging`
        self._find_offsets = find_offsets

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def offsets(self) -> Offsets:
        return self._find_offsets(self)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.cleaned, *self.offsets)

    @cached_property
    def spaced(self) -> list[bool]:
        """Whether white space comes before each token."""
        starts, ends = self.offsets
        return (starts > np.concatenate([starts[:1], ends[:-1]])).tolist()

    @classmethod
    def from_words(cls, words: list[str], source: str | None = None) -> "Text":
        """Adapts the output of any other tokenizer."""
        return cls(" ".join(words) if source is None else source, words, _search_offsets)


def _search_offsets(text: Text) -> Offsets:
    starts, position = [], 0
    for word in text.words:
        position = text.source.find(word, position)
        if position < 0:
            raise InputError(f"the tokenizer made {word!r}, which is not in the text")
        starts.append(position)
        position += len(word)
    first = np.array(starts, np.int32)
    return Offsets(first, first + np.fromiter(map(len, text.words), np.int32))


@dataclass(slots=True, frozen=True)
class Segment:
    """Tokens `start` to `stop` of a text. A passage's segment begins with the no-answer token."""

    text: Text
    start: int
    stop: int
    is_passage: bool = False

    def __len__(self) -> int:
        return self.stop - self.start + self.is_passage

    @property
    def real_words(self) -> list[str]:
        return self.text.words[self.start : self.stop]

    @property
    def words(self) -> list[str]:
        return [NO_ANSWER_TOKEN, *self.real_words] if self.is_passage else self.real_words
