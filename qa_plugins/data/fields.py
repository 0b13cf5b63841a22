"""A TextField that refers to a shared text, and builds its tensors a batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from allennlp.data import Token, TokenIndexer, Vocabulary
from allennlp.data.fields import TextField
from overrides import override

from qa_plugins.answering.text import Segment
from qa_plugins.data.indexers import ArrayIndexer

# oneDNN and cuDNN prepare a kernel for each shape, so lengths are rounded up to a few.
_LENGTH_STEP = 8


class SegmentField(TextField):
    """Stock indexers work here too, at their usual speed."""

    def __init__(self, segment: Segment, partner: Segment) -> None:
        self.segment, self.partner = segment, partner
        self._token_indexers: dict[str, TokenIndexer] | None = None
        self._indexed_tokens: dict[str, Any] | None = None
        self._vocab: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.segment, self.partner)

    @property
    def tokens(self) -> list[Token]:
        return [Token(word) for word in self.segment.words]

    def _array_indexers(self) -> dict[str, ArrayIndexer]:
        return {
            k: each for k, each in self.token_indexers.items() if isinstance(each, ArrayIndexer)
        }

    def _stock_indexers(self) -> dict[str, TokenIndexer]:
        return {
            k: each for k, each in self.token_indexers.items() if not isinstance(each, ArrayIndexer)
        }

    def _stock_field(self) -> TextField:
        field = TextField(self.tokens, self._stock_indexers())
        field._indexed_tokens = self._indexed_tokens
        return field

    @override
    def count_vocab_items(self, counter: dict[str, dict[str, int]]) -> None:
        if self.segment.start == 0:  # windows overlap, so the first one counts the whole text
            for indexer in self._array_indexers().values():
                indexer.count_text(self.segment.text, self.segment.is_passage, counter)
        if self._stock_indexers():
            self._stock_field().count_vocab_items(counter)

    @override
    def index(self, vocab: Vocabulary) -> None:
        self._vocab = vocab
        self._indexed_tokens = {
            name: indexer.tokens_to_indices(self.tokens, vocab)
            for name, indexer in self._stock_indexers().items()
        }

    @override
    def get_padding_lengths(self) -> dict[str, int]:
        stock = self._stock_field().get_padding_lengths() if self._indexed_tokens else {}
        return stock or {"num_tokens": len(self)}

    @override(check_signature=False)
    def as_tensor(self, padding_lengths: dict[str, int]) -> Any:
        return self, self._stock_field().as_tensor(padding_lengths) if self._indexed_tokens else {}

    @override(check_signature=False)
    def batch_tensors(self, tensor_list: list[Any]) -> dict[str, dict[str, torch.Tensor]]:
        fields, stock_tensors = zip(*tensor_list, strict=True)
        batch = super().batch_tensors(list(stock_tensors))
        step = 1 if batch else _LENGTH_STEP
        for name, indexer in self._array_indexers().items():
            rows = [indexer.arrays(field.segment, field.partner, self._vocab) for field in fields]
            batch[name] = {key: _stack([row[key] for row in rows], step) for key in rows[0]}
        return batch

    @override
    def sequence_length(self) -> int:
        return len(self.segment)

    def __len__(self) -> int:
        return len(self.segment)

    @override
    def duplicate(self) -> "SegmentField":
        copy = SegmentField(self.segment, self.partner)
        copy._token_indexers, copy._indexed_tokens = self._token_indexers, self._indexed_tokens
        copy._vocab = self._vocab
        return copy


def _stack(rows: Sequence[np.ndarray], step: int) -> torch.Tensor:
    length = -(-max(map(len, rows)) // step) * step
    kind = np.int64 if rows[0].dtype.kind == "i" else rows[0].dtype
    stacked = np.zeros((len(rows), length, *rows[0].shape[1:]), kind)
    for target, row in zip(stacked, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(stacked)
