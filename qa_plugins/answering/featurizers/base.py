"""What all featurizers share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, cast

import numpy as np

from qa_plugins.answering.text import Memo, Segment, Text

Counts = dict[str, dict[str, int]]
Arrays = dict[str, np.ndarray]


class Vocabulary(Protocol):
    """As much of AllenNLP's as answering needs."""

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]: ...


class Featurizer:
    def __init__(self) -> None:
        super().__init__()
        self._memo: tuple[Vocabulary, int, Memo[str, Any]] | None = None

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        """`partner` is the question of a passage, and the passage of a question."""
        raise NotImplementedError

    def prepare(self, texts: Sequence[Text], remember: bool) -> None:
        """Does the work that is faster for many texts at once. `remember` allows caching it."""

    def count_text(self, text: Text, is_passage: bool, counter: Counts) -> None:
        """Counts a whole text towards the vocabulary."""

    def look_up(self, word: str, vocab: Vocabulary) -> Any:
        """What `looked_up` gives for one word."""
        raise NotImplementedError

    def looked_up(self, words: Iterable[str], vocab: Vocabulary, namespace: str) -> Iterable[Any]:
        size = len(vocab.get_token_to_index_vocabulary(namespace))
        if self._memo is None or self._memo[0] is not vocab or self._memo[1] != size:
            self._memo = vocab, size, Memo(lambda word: self.look_up(word, vocab))
        return map(self._memo[2].__getitem__, words)


def add_counts(counts: dict[str, int], items: Iterable[str]) -> None:
    Counter.update(cast(Counter[str], counts), items)  # in C, though AllenNLP's is a defaultdict
