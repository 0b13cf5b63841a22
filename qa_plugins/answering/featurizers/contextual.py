"""Featurizers for pretrained networks, which read their own pieces rather than our words.

Both give `piece_ids`, `piece_mask`, and `spans`: each token's first piece and the one after its
last. A passage's pieces include its question's.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from qa_plugins.answering.featurizers.base import Arrays, Featurizer, Vocabulary
from qa_plugins.answering.pieces import Pieces
from qa_plugins.answering.text import Memo, Segment
from qa_plugins.errors import InputError
from qa_plugins.files import read_json

_MAX_PIECES_A_WORD = 16


def _arrays(ids: Sequence[int], spans: Sequence[Sequence[int]] | np.ndarray) -> Arrays:
    return {
        "piece_ids": np.array(ids, np.int32),
        "piece_mask": np.ones(len(ids), bool),
        "spans": np.array(spans, np.int32).reshape(-1, 2),
        "mask": np.ones(len(spans), bool),
    }


def _spans(words: Sequence[Sequence[int]], start: int) -> list[tuple[int, int]]:
    edges = list(accumulate(map(len, words), initial=start))
    return list(zip(edges, edges[1:], strict=False))


class PieceFeaturizer(Featurizer):
    """The no-answer token is the piece that `Pieces` chooses.

    Words whose pieces overflow the model are folded into further rows of `max_length` pieces,
    laid end to end, each with the question again.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._pieces = Pieces(folder)
        self._word_ids: Memo[str, list[int]] = Memo(self._encode)

    def _encode(self, word: str) -> list[int]:
        return self._pieces.tokenizer.encode(word, add_special_tokens=False).ids[
            :_MAX_PIECES_A_WORD
        ]

    def _words(self, segment: Segment) -> list[list[int]]:
        spaced = segment.text.spaced[segment.start : segment.stop]
        pairs = zip(spaced, segment.real_words, strict=True)
        return [self._word_ids[" " * space + word] for space, word in pairs]

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        question = partner if segment.is_passage else None
        if segment.text.piece_ids is None:
            return self._from_words(segment, question)
        sides = [side for side in (question, segment) if side is not None]
        ids, types, start, no_answer = self._pieces.lay_out(
            *(np.asarray(side.text.piece_ids)[side.start : side.stop].tolist() for side in sides)
        )
        first = np.arange(start - segment.is_passage, start + segment.stop - segment.start)
        first[: segment.is_passage] = no_answer
        return _arrays(ids, np.stack([first, first + 1], 1)) | {
            "type_ids": np.array(types, np.int32)
        }

    def _from_words(self, segment: Segment, question: Segment | None) -> Arrays:
        length = self._pieces.max_length
        before = [] if question is None else [list(chain(*self._words(question)))[: length // 3]]
        room = length - self._pieces.pair_overhead - sum(map(len, before))
        rows: list[list[list[int]]] = [[]]
        used = 0
        for word in (word[:room] for word in self._words(segment)):
            if used + len(word) > room:
                rows.append([])
                used = 0
            rows[-1].append(word)
            used += len(word)
        ids: list[int] = []
        types: list[int] = []
        real: list[bool] = []
        spans: list[tuple[int, int]] = []
        for words in rows:
            row_ids, row_types, start, whole = self._pieces.lay_out(*before, list(chain(*words)))
            spans += [(whole, whole + 1)] * (segment.is_passage and not ids)
            spans += _spans(words, len(ids) + start)
            padding = [0] * (length - len(row_ids)) * (words is not rows[-1])
            ids, types = ids + row_ids + padding, types + row_types + padding
            real += [True] * len(row_ids) + [False] * len(padding)
        return _arrays(ids, spans) | {
            "type_ids": np.array(types, np.int32),
            "piece_mask": np.array(real),
        }


class TransformerXlFeaturizer(Featurizer):
    """Respells our tokens as wikitext-103 has them. The no-answer token has no pieces."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        words = read_json(folder / "vocab.json")
        self._ids = {word: i for i, word in enumerate(words)} if isinstance(words, list) else words
        if "<unk>" not in self._ids:
            raise InputError("Transformer-XL's vocab.json must list the words, <unk> among them")

    def _words(self, segment: Segment) -> list[list[int]]:
        spaced = segment.text.spaced[segment.start : segment.stop]
        unknown = self._ids["<unk>"]
        spelt = wikitext_pieces(segment.real_words, spaced)
        return [[self._ids.get(piece, unknown) for piece in word] for word in spelt]

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        memory = list(chain(*self._words(partner))) if partner and segment.is_passage else []
        words = self._words(segment)
        spans = [(0, 0)] * segment.is_passage + _spans(words, len(memory))
        return _arrays([*memory, *chain(*words)], spans)


_JOINER = re.compile(r"((?<=\d)[,.](?=\d)|(?<=\w)-(?=\w))")
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def wikitext_pieces(words: Sequence[str], spaced: Sequence[bool]) -> list[list[str]]:
    """Moses' spelling: `well @-@ known`, `1 @,@ 000`, `3 @.@ 5`, `don 't`."""
    spelt: list[list[str]] = []
    for index, word in enumerate(words):
        word = word.translate(_PLAIN_QUOTES)
        attached = index > 0 and not spaced[index]
        if word == "-" and attached and index + 1 < len(words) and not spaced[index + 1]:
            spelt.append(["@-@"])
        elif word == "n't" and attached:
            spelt[-1][-1] += "n"
            spelt.append(["'t"])
        else:
            parts = _JOINER.split(word)
            spelt.append([f"@{part}@" if place % 2 else part for place, part in enumerate(parts)])
    return spelt
