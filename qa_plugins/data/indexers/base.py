"""The base of this package's indexers, which also work in a stock TextField."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import torch
from allennlp.data import Token, TokenIndexer, Vocabulary
from overrides import override

from qa_plugins.data.text import Memo, Segment, Text

Counts = dict[str, dict[str, int]]
Arrays = dict[str, np.ndarray]


class ArrayIndexer(TokenIndexer):
    def __init__(self, token_min_padding_length: int = 0) -> None:
        super().__init__(token_min_padding_length)
        self._memo: tuple[Vocabulary, int, Memo[str, Any]] | None = None

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        """`partner` is the question of a passage, and the passage of a question."""
        raise NotImplementedError

    def prepare(self, texts: Sequence[Text]) -> None:
        """Does the work that is faster for many texts at once."""

    def count_text(self, text: Text, is_passage: bool, counter: Counts) -> None:
        """Counts a whole text towards the vocabulary."""

    def look_up(self, word: str, vocab: Vocabulary) -> Any:
        """What `looked_up` gives for one word."""
        raise NotImplementedError

    def looked_up(self, words: Iterable[str], vocab: Vocabulary, namespace: str) -> Iterable[Any]:
        size = vocab.get_vocab_size(namespace)
        if self._memo is None or self._memo[0] is not vocab or self._memo[1] != size:
            self._memo = vocab, size, Memo(lambda word: self.look_up(word, vocab))
        return map(self._memo[2].__getitem__, words)

    @override
    def count_vocab_items(self, token: Token, counter: Counts) -> None:
        self.count_text(Text.from_tokens([token]), False, counter)

    @override(check_signature=False)
    def tokens_to_indices(self, tokens: list[Token], vocabulary: Vocabulary) -> dict[str, Any]:
        text = Text.from_tokens(tokens)
        self.prepare([text])
        return self.arrays(Segment(text, 0, len(text)), None, vocabulary)

    @override
    def as_padded_tensor_dict(
        self, tokens: dict[str, Any], padding_lengths: dict[str, int]
    ) -> dict[str, torch.Tensor]:
        tensors = {}
        for key, array in tokens.items():
            widths = [(0, padding_lengths[key] - len(array))] + [(0, 0)] * (array.ndim - 1)
            tensor = torch.from_numpy(np.pad(array, widths))
            tensors[key] = tensor.long() if array.dtype.kind == "i" else tensor
        return tensors


def add_counts(counts: dict[str, int], items: Iterable[str]) -> None:
    Counter.update(cast(Counter[str], counts), items)  # in C, though AllenNLP's is a defaultdict
