"""A transformer's own tokens, straight from the tokenizers library."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import tokenizers

from qa_plugins.answering.characters import code_points, encodable, is_space
from qa_plugins.answering.text import Offsets, Text
from qa_plugins.files import read_json

_BLOCK_CHARACTERS = (
    20_000  # an encoding takes hundreds of bytes a token, so long texts go in blocks
)
_BLOCK = re.compile(
    rf".{{1,{_BLOCK_CHARACTERS}}}(?:(?<=\S)(?=\s)|\Z)|.{{1,{_BLOCK_CHARACTERS}}}", re.S
)


class Pieces:
    """A model's tokenizer, and the way that it lays out one text or two."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        # RoBERTa's family counts two positions that it never uses.
        self.max_length = read_json(folder / "config.json").get("max_position_embeddings", 512) - 2
        self._layouts = {count: self._layout(count) for count in (1, 2)}
        self.pair_overhead = sum(len(ids) for text, ids, _ in self._layouts[2] if text is None)

    def _layout(self, count: int) -> list[tuple[int | None, list[int], list[int]]]:
        """Runs of special tokens and of each text: which text it is, the ids, and their types."""
        encoding = self.tokenizer.encode("a", "a" if count == 2 else None)
        tokens = zip(encoding.special_tokens_mask, encoding.ids, encoding.type_ids, strict=True)
        layout: list[tuple[int | None, list[int], list[int]]] = []
        texts = iter(range(count))
        for special, run in groupby(tokens, key=lambda token: token[0]):
            _, ids, types = zip(*run, strict=True)
            layout.append((None if special else next(texts), list(ids), list(types)))
        return layout

    def lay_out(self, *texts: Sequence[int]) -> tuple[list[int], list[int], int]:
        """The ids, their types, and the position where the last text starts."""
        ids: list[int] = []
        types: list[int] = []
        start = 0
        for text, special_ids, run_types in self._layouts[len(texts)]:
            if text is not None:
                start = len(ids)
            ids += special_ids if text is None else texts[text]
            types += run_types if text is None else run_types[:1] * len(texts[text])
        return ids, types, start


class PieceSplitter:
    """`folder` has a model's `tokenizer.json` and `config.json`."""

    def __init__(self, folder: Path) -> None:
        self._pieces = Pieces(folder)

    def room(self, question_length: int) -> int:
        return self._pieces.max_length - self._pieces.pair_overhead - question_length

    def _encoded(self, source: str) -> Iterator[tuple[list[int], np.ndarray]]:
        for block in _BLOCK.finditer(encodable(source)):
            encoding = self._pieces.tokenizer.encode(block.group(), add_special_tokens=False)
            yield encoding.ids, np.array(encoding.offsets, np.int32).reshape(-1, 2) + block.start()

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
