"""A transformer's own tokens, straight from the tokenizers library."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from qa_plugins.answering.characters import code_points, encodable, is_space
from qa_plugins.answering.text import Offsets, Text
from qa_plugins.errors import InputError
from qa_plugins.files import read_json

SETTINGS = "tokenizer_config.json"  # archives of formats 1 and 2 lack it
_LENGTH_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")
_BLOCK_CHARACTERS = 20_000  # an encoding takes hundreds of bytes a token, so texts go in blocks
_BLOCK = re.compile(
    rf".{{1,{_BLOCK_CHARACTERS}}}(?:(?<=\S)(?=\s)|\Z)|.{{1,{_BLOCK_CHARACTERS}}}", re.S
)


class Row(NamedTuple):
    ids: list[int]
    types: list[int]
    start: int  # of the text that was given last
    no_answer: int  # the position that stands for the whole row


class _Run(NamedTuple):
    text: int | None  # None for special tokens
    ids: list[int]
    types: list[int]


def longest_input(config: Mapping[str, Any]) -> int:
    """In pieces, special ones included. RoBERTa's family counts two positions it never uses."""
    stated = (config.get(key) or 0 for key in _LENGTH_KEYS)
    return next((length for length in stated if length > 0), 512) - 2


def tokenizer_settings(folder: Path) -> dict[str, Any]:
    return read_json(folder / SETTINGS) if (folder / SETTINGS).exists() else {}


@lru_cache(maxsize=1)  # a splitter and its featurizer share one
def _tokenizer(definition: bytes) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer.from_buffer(definition)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
    return tokenizer


class Pieces:
    """A model's tokenizer, and the way that it lays out one text or two.

    The no-answer position is the first, or the last in a model that has its [CLS] there. In a
    causal model only the last has seen the passage, so a row that ends in text gets one more token.
    """

    def __init__(self, folder: Path) -> None:
        self.tokenizer = _tokenizer((folder / "tokenizer.json").read_bytes())
        self.max_length = longest_input(read_json(folder / "config.json"))
        self._settings = tokenizer_settings(folder)
        causal = self._settings.get("is_causal", False)
        # Readers that are padded on the left, such as XLNet, were taught with the passage first.
        self.passage_first = self._settings.get("padding_side") == "left" and not causal
        order = [1, 0] if self.passage_first else [0, 1]
        self._layouts = {1: self._layout([0]), 2: self._layout(order)}
        last = self._layouts[2][-1]
        if causal and last.text is not None:
            closing = self._special("eos_token", "sep_token", "pad_token", "unk_token")
            if closing is None:
                raise InputError("a causal model's tokenizer must have an end-of-text token")
            self._layouts[2].append(_Run(None, [closing], last.types[-1:]))
        ends_in_cls = last.text is None and last.ids[-1] == self._special("cls_token")
        self._no_answer_is_last = causal or ends_in_cls
        self.pair_overhead = sum(len(run.ids) for run in self._layouts[2] if run.text is None)

    def _special(self, *roles: str) -> int | None:
        names = (self._settings[role] for role in roles if self._settings.get(role))
        return next(map(self.tokenizer.token_to_id, names), None)

    def _layout(self, order: list[int]) -> list[_Run]:
        """Runs of special tokens and of each text."""
        encoding = self.tokenizer.encode("a", "a" if len(order) == 2 else None)
        tokens = zip(encoding.sequence_ids, encoding.ids, encoding.type_ids, strict=True)
        layout = []
        for text, run in groupby(tokens, key=lambda token: token[0]):
            _, ids, types = zip(*run, strict=True)
            layout.append(_Run(None if text is None else order[text], list(ids), list(types)))
        if [run.text for run in layout if run.text is not None] != order:
            raise InputError("this model's tokenizer cannot join a question to a passage")
        return layout

    def lay_out(self, *texts: Sequence[int]) -> Row:
        ids: list[int] = []
        types: list[int] = []
        start = 0
        for text, special_ids, run_types in self._layouts[len(texts)]:
            if text == len(texts) - 1:
                start = len(ids)
            ids += special_ids if text is None else texts[text]
            types += run_types if text is None else run_types[:1] * len(texts[text])
        return Row(ids, types, start, len(ids) - 1 if self._no_answer_is_last else 0)


class PieceSplitter:
    """`folder` has a model's `tokenizer.json` and `config.json`."""

    def __init__(self, folder: Path) -> None:
        self._pieces = Pieces(folder)

    @property
    def pair_overhead(self) -> int:
        return self._pieces.pair_overhead

    def room(self, question_length: int) -> int:
        return self._pieces.max_length - self._pieces.pair_overhead - question_length

    def _encodings(self, source: str) -> Iterator[tuple[int, tokenizers.Encoding]]:
        for block in _BLOCK.finditer(encodable(source)):
            encoding = self._pieces.tokenizer.encode(block.group(), add_special_tokens=False)
            yield block.start(), encoding

    def _encoded(self, source: str) -> Iterator[tuple[list[int], np.ndarray]]:
        for start, encoding in self._encodings(source):
            yield encoding.ids, np.array(encoding.offsets, np.int32).reshape(-1, 2) + start

    def word_numbers(self, source: str) -> np.ndarray:
        """For each piece, a rising number that the pieces of one word share."""
        blocks = self._encodings(source)
        return np.array([start + (word or 0) for start, each in blocks for word in each.word_ids])

    def split(self, source: str) -> Text:
        blocks = [([], np.zeros((0, 2), np.int32)), *self._encoded(source)]
        ids = np.concatenate([np.array(ids, np.int32) for ids, _ in blocks])
        spans = np.concatenate([spans for _, spans in blocks])
        words = [source[start:end].strip() for start, end in spans.tolist()]
        return Text(source, words, partial(_piece_offsets, spans), ids)


def _piece_offsets(spans: np.ndarray, text: Text) -> Offsets:
    """Without white space. A piece that is nothing else stands for the next character."""
    filled = np.flatnonzero(~is_space(code_points(text.source))).astype(np.int32)
    if not len(filled):
        return Offsets(*np.zeros((2, len(spans)), np.int32))
    first = np.minimum(filled.searchsorted(spans[:, 0]), len(filled) - 1)
    last = np.maximum(filled.searchsorted(spans[:, 1]) - 1, first)
    return Offsets(filled[first], filled[last] + 1)
