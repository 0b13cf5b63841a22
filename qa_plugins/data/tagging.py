"""Parts of speech, entity types and lemmas from spaCy, computed once for each text."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from more_itertools import chunked
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.strings import hash_string  # type: ignore[attr-defined]
from spacy.tokens import Doc

from qa_plugins.archives.layout import asset
from qa_plugins.cache import Store, digest
from qa_plugins.data.pipelines import load_pipeline
from qa_plugins.data.text import Text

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
_POS_INDEX = {name: index for index, name in enumerate(sorted(POS_IDS))}
_TOKENS_AT_ONCE = 1000  # spaCy's memory grows with a document's length
_CACHE_GIGABYTES = 2


class Tagger:
    """The pipeline is copied into the run, so that its archive does not need it installed."""

    def __init__(self, pipeline: str, serialization_dir: str | None) -> None:
        def copy(path: Path) -> None:
            nlp = load_pipeline(pipeline, _FACTORIES)
            if not any(part.get("include_static_vectors") for part in _sections(nlp.config)):
                nlp.vocab.reset_vectors(width=0)
            nlp.to_disk(path)

        folder = asset(serialization_dir, "spacy", copy)
        self._nlp = load_pipeline(str(folder), _FACTORIES)
        labels = self._nlp.pipe_labels
        finders = [
            name
            for name in labels
            if self._nlp.get_pipe_meta(name).factory in ("ner", "entity_ruler")
        ]
        entities = sorted({label for name in finders for label in labels[name]})
        self._entity_index = dict(zip(entities, range(1, ENTITY_COUNT), strict=False))
        parts = (part.to_bytes(exclude=["vocab"]) for _, part in self._nlp.pipeline)
        self._identity = digest(*parts)
        self._store = Store("tags", _CACHE_GIGABYTES)
        self._lock = threading.Lock()

    def tag(self, texts: Sequence[Text]) -> None:
        fresh = [text for text in texts if text.tags is None]
        keys = [digest(self._identity, " ".join(text.words), text.source) for text in fresh]
        stored = self._store.fetch(keys, lambda missing: self._compute([fresh[i] for i in missing]))
        for text, value in zip(fresh, stored, strict=True):
            text.tags = np.frombuffer(value, TAGS)

    def _documents(self, texts: Sequence[Text]) -> Iterator[tuple[Doc, int]]:
        for index, text in enumerate(texts):
            tokens = zip(text.words, [*text.spaced[1:], False], strict=False)
            for part in chunked(tokens, _TOKENS_AT_ONCE):
                words, spaces = zip(*part, strict=True)
                yield Doc(self._nlp.vocab, list(words), list(spaces)), index

    def _compute(self, texts: Sequence[Text]) -> list[bytes]:
        rows: list[list[tuple[int, int, int]]] = [[] for _ in texts]
        with self._lock, self._nlp.memory_zone():  # or spaCy keeps every word for good
            tagged = self._nlp.pipe(self._documents(texts), as_tuples=True, batch_size=64)
            for document, index in tagged:
                rows[index] += [
                    (
                        _POS_INDEX[token.pos_],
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
