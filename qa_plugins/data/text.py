"""A tokenised text, and the stretch of one that a model reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from allennlp.data import Token
from allennlp.data.vocabulary import DEFAULT_OOV_TOKEN

from qa_plugins.errors import InputError

NO_ANSWER_TOKEN = DEFAULT_OOV_TOKEN  # the reports' <unk>, at position 0 of every passage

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
    """For each token: its characters in the text, and whether an answer may start or end on it."""

    starts: np.ndarray
    ends: np.ndarray
    can_start: np.ndarray
    can_end: np.ndarray

    @classmethod
    def of_words(cls, starts: np.ndarray, ends: np.ndarray) -> "Offsets":
        anywhere = np.ones(len(starts), bool)
        return cls(starts.astype(np.int32), ends.astype(np.int32), anywhere, anywhere)


class Text:
    """`source` is never stripped or normalised. Questions need no offsets, so those are lazy."""

    def __init__(
        self,
        source: str,
        words: list[str],
        find_offsets: Callable[["Text"], Offsets],
        piece_ids: np.ndarray | None = None,
    ) -> None:
        self.source = source
        self.words = words
        self.piece_ids = piece_ids  # set when the tokens are a transformer's own
        self.tags: np.ndarray | None = None  # set by `tagging`
        self.counted = False  # towards the vocabulary, which sees each passage once
        self._find_offsets = find_offsets

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def offsets(self) -> Offsets:
        return self._find_offsets(self)

    @cached_property
    def spaced(self) -> list[bool]:
        """Whether white space comes before each token."""
        starts, ends = self.offsets[:2]
        return (starts > np.concatenate([starts[:1], ends[:-1]])).tolist()

    @classmethod
    def from_tokens(cls, tokens: Sequence[Token], source: str | None = None) -> "Text":
        """Adapts the output of any other tokenizer."""
        if source is not None:
            tokens = [token for token in tokens if str(token.text).strip()]
        words = [str(token.text) for token in tokens]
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
    return Offsets.of_words(first, first + np.fromiter(map(len, text.words), np.int32))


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
