"""Report 2's token features."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from allennlp.common.checks import ConfigurationError
from allennlp.data import TokenIndexer, Vocabulary
from overrides import override

from qa_plugins.data.indexers.base import ArrayIndexer, Arrays, Counts, add_counts
from qa_plugins.data.tagging import Tagger
from qa_plugins.data.text import Segment, Text
from qa_plugins.data.vocabulary import DOCUMENT_FREQUENCIES

TAG_FEATURES = ("pos", "entity")  # the columns of `tags`
VALUE_FEATURES = ("exact_match", "lower_match", "lemma_match", "tfidf")  # the columns of `values`
FEATURES = TAG_FEATURES + VALUE_FEATURES
_PASSAGES = "@@PASSAGES@@"  # counted with the words; no lower-cased word can equal it


def checked(features: Sequence[str] | None) -> Sequence[str]:
    if unknown := [name for name in features or () if name not in FEATURES]:
        raise ConfigurationError(f"unknown features {unknown}; choose from {list(FEATURES)}")
    return FEATURES if features is None else features


@TokenIndexer.register("qa_features")
class FeatureIndexer(ArrayIndexer):
    """A match says whether the word is on the other side of the pair.

    `pos`, `entity` and `lemma_match` need a spaCy `pipeline`. `tfidf` needs the `qa_vectors`
    vocabulary, which stores the training passages' document frequencies.
    """

    def __init__(
        self,
        features: list[str] | None = None,
        pipeline: str = "en_core_web_sm",
        serialization_dir: str | None = None,
    ) -> None:
        super().__init__()
        self._features = set(checked(features))
        needs_tags = self._features & {"pos", "entity", "lemma_match"}
        self._tagger = Tagger(pipeline, serialization_dir) if needs_tags else None
        self._frequencies: dict[str, int] | None = None

    @override
    def prepare(self, texts: Sequence[Text]) -> None:
        if self._tagger is not None:
            self._tagger.tag(texts)

    @override
    def count_text(self, text: Text, is_passage: bool, counter: Counts) -> None:
        if is_passage and "tfidf" in self._features:
            add_counts(counter[DOCUMENT_FREQUENCIES], {_PASSAGES, *map(str.lower, text.words)})

    @override
    def look_up(self, word: str, vocab: Vocabulary) -> float:
        """The word's inverse document frequency, from 0 to 1."""
        if self._frequencies is None:
            entries = (
                each.split(" ")
                for each in vocab.get_token_to_index_vocabulary(DOCUMENT_FREQUENCIES)
            )
            self._frequencies = {entry[0]: int(entry[1]) for entry in entries if len(entry) == 2}
        if _PASSAGES not in self._frequencies:
            raise ConfigurationError("the tfidf feature needs the qa_vectors vocabulary")
        passages = self._frequencies[_PASSAGES] + 1
        return math.log(passages / (self._frequencies.get(word, 0) + 1)) / math.log(passages)

    @override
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
