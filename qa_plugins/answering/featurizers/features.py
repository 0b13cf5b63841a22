"""Report 2's token features."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from qa_plugins.answering.featurizers.base import Arrays, Counts, Featurizer, Vocabulary, add_counts
from qa_plugins.answering.tagging import Tagger
from qa_plugins.answering.text import Segment, Text
from qa_plugins.errors import InputError

TAG_FEATURES = ("pos", "entity")  # the columns of `tags`
VALUE_FEATURES = ("exact_match", "lower_match", "lemma_match", "tfidf")  # the columns of `values`
FEATURES = TAG_FEATURES + VALUE_FEATURES
DOCUMENT_FREQUENCIES = "document_frequencies"  # a namespace whose entries are "word count"
_PASSAGES = "@@PASSAGES@@"  # counted with the words; no lower-cased word can equal it


def checked(features: Sequence[str] | None) -> Sequence[str]:
    if unknown := [name for name in features or () if name not in FEATURES]:
        raise InputError(f"unknown features {unknown}; choose from {list(FEATURES)}")
    return FEATURES if features is None else features


def needs_tags(features: Sequence[str] | None) -> bool:
    return not {"pos", "entity", "lemma_match"}.isdisjoint(checked(features))


class TokenFeaturizer(Featurizer):
    """A match says whether the word is on the other side of the pair.

    `pos`, `entity` and `lemma_match` need a spaCy `pipeline`. `tfidf` needs the `qa_vectors`
    vocabulary, which stores the training passages' document frequencies.
    """

    def __init__(self, features: list[str] | None = None, pipeline: Path | None = None) -> None:
        super().__init__()
        self._features = set(checked(features))
        self._tagger = Tagger(pipeline) if pipeline else None
        self._frequencies: dict[str, int] | None = None

    def prepare(self, texts: Sequence[Text], remember: bool) -> None:
        if self._tagger is not None:
            self._tagger.tag(texts, remember)

    def count_text(self, text: Text, is_passage: bool, counter: Counts) -> None:
        if is_passage and "tfidf" in self._features:
            add_counts(counter[DOCUMENT_FREQUENCIES], {_PASSAGES, *map(str.lower, text.words)})

    def look_up(self, word: str, vocab: Vocabulary) -> float:
        """The word's inverse document frequency, from 0 to 1."""
        if self._frequencies is None:
            entries = (
                each.split(" ")
                for each in vocab.get_token_to_index_vocabulary(DOCUMENT_FREQUENCIES)
            )
            self._frequencies = {entry[0]: int(entry[1]) for entry in entries if len(entry) == 2}
        if _PASSAGES not in self._frequencies:
            raise InputError("the tfidf feature needs the qa_vectors vocabulary")
        passages = self._frequencies[_PASSAGES] + 1
        return math.log(passages / (self._frequencies.get(word, 0) + 1)) / math.log(passages)

    def arrays(self, segment: Segment, partner: Segment | None, vocab: Vocabulary) -> Arrays:
        tags = np.zeros((len(segment), len(TAG_FEATURES)), np.int32)
        values = np.zeros((len(segment), len(VALUE_FEATURES)), np.float32)
        real = slice(segment.is_passage, None)  # the no-answer token has no features
        for column, name in enumerate(TAG_FEATURES):
            if name in self._features:
                tags[real, column] = _tags(name, segment)
        for column, name in enumerate(VALUE_FEATURES):
            if name in _COMPARED and name in self._features and partner is not None:
                theirs = set(_COMPARED[name](partner))
                values[real, column] = list(map(theirs.__contains__, _COMPARED[name](segment)))
        if "tfidf" in self._features:
            words = _lowered(segment)
            counts = np.array(list(map(Counter(words).__getitem__, words)))
            rarities = list(self.looked_up(words, vocab, DOCUMENT_FREQUENCIES))
            values[real, -1] = (1 + np.log(counts)) * rarities
        return {"tags": tags, "values": values}


def _lowered(segment: Segment) -> list[str]:
    return list(map(str.lower, segment.real_words))


def _tags(name: str, segment: Segment) -> list[Any]:
    assert segment.text.tags is not None, "`prepare` has not seen this text"
    return segment.text.tags[name][segment.start : segment.stop].tolist()


_COMPARED: dict[str, Callable[[Segment], list[Any]]] = {
    "exact_match": attrgetter("real_words"),
    "lower_match": _lowered,
    "lemma_match": partial(_tags, "lemma"),
}
