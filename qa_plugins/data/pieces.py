"""A transformer's own tokens, straight from the tokenizers library."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import tokenizers
from allennlp.data import Tokenizer
from overrides import override

from qa_plugins.data.pretrained import read_json, transformer_files
from qa_plugins.data.text import Offsets, Text
from qa_plugins.data.tokenizers import OffsetTokenizer, code_points, encodable, is_space

_BLOCK_CHARACTERS = (
    20_000  # an encoding takes hundreds of bytes a token, so long texts go in blocks
)
_BLOCK = re.compile(
    rf".{{1,{_BLOCK_CHARACTERS}}}(?:(?<=\S)(?=\s)|\Z)|.{{1,{_BLOCK_CHARACTERS}}}", re.S
)


class Pieces:
    """A model's tokenizer, and the way that it lays out one text or two."""

    def __init__(self, model_name: str, serialization_dir: str | None) -> None:
        folder = transformer_files(model_name, serialization_dir)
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


@Tokenizer.register("qa_transformer")
class PieceTokenizer(OffsetTokenizer):
    def __init__(self, model_name: str, serialization_dir: str | None = None) -> None:
        self._pieces = Pieces(model_name, serialization_dir)

    @override
    def room(self, question_length: int) -> int:
        return self._pieces.max_length - self._pieces.pair_overhead - question_length

    def _encoded(self, source: str) -> Iterator[tuple[list[int], np.ndarray]]:
        for block in _BLOCK.finditer(encodable(source)):
            encoding = self._pieces.tokenizer.encode(block.group(), add_special_tokens=False)
            yield encoding.ids, np.array(encoding.offsets, np.int32).reshape(-1, 2) + block.start()

    @override
    def split(self, source: str) -> Text:
        blocks = [([], np.zeros((0, 2), np.int32)), *self._encoded(source)]
        ids = np.concatenate([np.array(ids, np.int32) for ids, _ in blocks])
        spans = np.concatenate([spans for _, spans in blocks])
        words = [source[start:end].strip() for start, end in spans.tolist()]
        return Text(source, words, partial(_piece_offsets, spans), ids)


def _piece_offsets(spans: np.ndarray, text: Text) -> Offsets:
    points = code_points(text.source)
    filled = np.append(np.flatnonzero(~is_space(points)), len(points)).astype(np.int32)
    first, stop = filled.searchsorted(spans[:, 0]), filled.searchsorted(spans[:, 1])
    has_text = first < stop
    starts = filled[first]
    ends = np.where(has_text, filled[stop - 1] + 1, np.minimum(starts, spans[:, 1]))
    # An answer never cuts a word of a cased script, nor the bytes of one character, in two.
    distinct, inverse = np.unique(points, return_inverse=True)
    cased = np.array([chr(p).lower() != chr(p).upper() for p in distinct.tolist()], bool)[inverse]
    inside_word = np.zeros(len(points) + 1, bool)
    inside_word[1:-1] = cased[1:] & cased[:-1]
    can_start, can_end = has_text & ~inside_word[starts], has_text & ~inside_word[ends]
    can_start[1:] &= ~((starts[1:] < ends[:-1]) & has_text[:-1])
    can_end[:-1] &= ~((starts[1:] < ends[:-1]) & has_text[1:])
    return Offsets(starts, np.maximum.accumulate(ends), can_start, can_end)
