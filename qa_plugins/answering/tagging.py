"""Parts of speech, entity types and lemmas from spaCy, computed once for each text."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qa_plugins.answering.spacy_pipelines import load_pipeline
from qa_plugins.answering.text import Text
from qa_plugins.cache import Store, digest

TAGS = np.dtype([("pos", np.uint8), ("entity", np.uint8), ("lemma", np.uint64)])
POS_COUNT, ENTITY_COUNT = 32, 64  # room for the tags; 0 is "none"

# Only these are loaded, from an archive too. The parser is slow, and nothing here needs it.
_FACTORIES = (
    "tok2vec",
    "tagger",
    "morphologizer",
    "attribute_ruler",
    "lemmatizer",
    "trainable_lemmatizer",
    "ner",
    "entity_ruler",
)
_TOKENS_AT_ONCE = 1000  # spaCy's memory grows with a document's length
_CACHE_GIGABYTES = 2


def copy_pipeline(name: str, target: Path) -> None:
    """Saves as much of an installed pipeline as tagging needs."""
    nlp = load_pipeline(name, _FACTORIES)
    if not any(part.get("include_static_vectors") for part in _sections(nlp.config)):
        nlp.vocab.reset_vectors(width=0)
    nlp.to_disk(target)


class Tagger:
    def __init__(self, folder: Path) -> None:
        from spacy.parts_of_speech import IDS

        self._pos_index = {name: index for index, name in enumerate(sorted(IDS))}
        self._nlp = load_pipeline(str(folder), _FACTORIES)
        labels = self._nlp.pipe_labels
        finders = [
            name
            for name in labels
            if self._nlp.get_pipe_meta(name).factory in ("ner", "entity_ruler")
        ]
        entities = sorted({label for name in finders for label in labels[name]})
        self._entity_index = dict(zip(entities, range(1, ENTITY_COUNT), strict=False))
        self._lock = threading.Lock()

    @cached_property
    def _cache(self) -> tuple[Store, bytes]:
        parts = (part.to_bytes(exclude=["vocab"]) for _, part in self._nlp.pipeline)
        return Store("tags", _CACHE_GIGABYTES), digest(*parts)

    def tag(self, texts: Sequence[Text], remember: bool) -> None:
        """A word list reverses the lemmas' hashes, so only training data is remembered."""
        fresh = [text for text in texts if text.tags is None]
        if remember:
            store, identity = self._cache
            keys = [digest(identity, " ".join(text.words), text.source) for text in fresh]
            stored = store.fetch(keys, lambda missing: self._compute([fresh[i] for i in missing]))
        else:
            stored = self._compute(fresh)
        for text, value in zip(fresh, stored, strict=True):
            text.tags = np.frombuffer(value, TAGS)

    def _documents(self, texts: Sequence[Text]) -> Iterator[tuple[Any, int]]:
        from spacy.tokens import Doc

        for index, text in enumerate(texts):
            spaces = [*text.spaced[1:], False]
            for start in range(0, len(text), _TOKENS_AT_ONCE):
                part = slice(start, start + _TOKENS_AT_ONCE)
                yield Doc(self._nlp.vocab, text.words[part], spaces[part]), index

    def _compute(self, texts: Sequence[Text]) -> list[bytes]:
        from spacy.strings import hash_string  # type: ignore[attr-defined]

        rows: list[list[tuple[int, int, int]]] = [[] for _ in texts]
        with self._lock, self._nlp.memory_zone():  # or spaCy keeps every word for good
            tagged = self._nlp.pipe(self._documents(texts), as_tuples=True, batch_size=64)
            for document, index in tagged:
                rows[index] += [
                    (
                        self._pos_index[token.pos_],
                        self._entity_index.get(token.ent_type_, 0),
                        hash_string((token.lemma_ or token.text).lower()),
                    )
                    for token in document
                ]
        return [np.array(row, TAGS).tobytes() for row in rows]


def _sections(config: dict) -> Iterator[dict]:
    yield config
    for value in config.values():
        if isinstance(value, dict):
            yield from _sections(value)
