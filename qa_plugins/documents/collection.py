"""A collection of documents that can be searched."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property

from qa_plugins.documents import ranking
from qa_plugins.documents.index import File, Index
from qa_plugins.documents.indexing import update
from qa_plugins.documents.passages import Hit, Passage
from qa_plugins.documents.reports import described, nothing_to_read
from qa_plugins.documents.terms import question_terms
from qa_plugins.documents.walking import Paths, Skipped, existing, is_index
from qa_plugins.errors import InputError

_LOGGER = logging.getLogger(__name__)
CANDIDATES = 30  # that BM25 finds, for `ranking` to put in order
_DISTINCTIVE = 300  # characters that make a copy, even under other headings
_ASKS_FOR_ADDRESS = re.compile(
    r"\b(urls?|links?|address|web ?(site|page)|home ?page|e-?mail|phone|contact|download)\b", re.I
)


class Documents:
    """Made by `Documents.open`. Any number of threads may use one.

    `skipped` lists the files that could not be read, each with its cause.
    """

    def __init__(self, indexes: Sequence[Index], skipped: Sequence[Skipped] = ()) -> None:
        self._indexes, self.skipped = indexes, tuple(skipped)
        self._total = sum(index.count("passage", "kind") for index in indexes)

    @classmethod
    def open(
        cls,
        *paths: Paths,
        warn: Callable[[str], object] = _LOGGER.warning,
        progress: bool = False,
    ) -> "Documents":
        """Each path is a file, a folder, or an index made by `qa index`. Nothing is written.

        `warn` is told of each file that cannot be read. If none can be, it raises InputError.
        """
        names = existing(paths)
        indexes = [Index(name) for name in dict.fromkeys(names) if is_index(name)]
        skipped = [Skipped(f.source, f.problem) for each in indexes for f in each.files("problem")]
        unread = []
        if plain := [name for name in names if not is_index(name)]:
            indexes.append(Index())
            unread = update(indexes[-1], plain, progress).skipped
        if not any(index.first(1) for index in indexes):
            if not plain:
                raise InputError(f"the index in {names[0]} holds no documents. Run qa index again.")
            raise nothing_to_read(names, unread)
        for problem in described(unread):
            warn(problem)
        return cls(indexes, skipped + unread)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The files that are searched."""
        files = ((index, file) for index in self._indexes for file in index.files())
        return tuple(sorted({_located(index, file) for index, file in files if file.passages}))

    def search(self, question: str, count: int = 10) -> list[Hit]:
        """The likeliest passages, best first. Copies of one are given once."""
        words = question_terms(question, self._count)
        weights = {word: ranking.rarity(self._count(word), self._total) for word in words}
        whole = sum(weights.values()) or 1.0
        fields = ["words", *["addresses"] * bool(_ASKS_FOR_ADDRESS.search(question))]
        scored: list[tuple[float, float, Index, File, Passage]] = []
        for index in self._indexes:
            limit, file = max(CANDIDATES, count), cache(index.file)
            found = [each for field in fields for each in index.search(field, list(weights), limit)]
            if len(found) < count:  # the answer may be put in other words
                found += index.first(count)
            for path, passage in found:
                match = ranking.match(words, weights, file(path).about, passage)
                share = match.anywhere / whole
                scored.append((ranking.score(match, whole), share, index, file(path), passage))
        hits: dict[str, Hit] = {}
        scored.sort(key=lambda each: (-each[0], each[3].path, each[4]))
        for score, share, index, known, passage in scored:
            body = passage.text[passage.body :]
            copy = body if len(body) > _DISTINCTIVE else passage.text
            if len(hits) < count and copy not in hits:
                source = _located(index, known)
                stale = not known.version.confirmed(source)
                hits[copy] = Hit(passage, source, score, share, stale)
        return list(hits.values())

    def _count(self, word: str) -> int:
        return sum(index.count(word) for index in self._indexes)


def _located(index: Index, file: File) -> str:
    """A name that leads to the file from here."""
    path = file.path
    if index.folder and not os.path.exists(path):
        moved = os.path.normpath(os.path.join(index.folder, file.nearby))
        path = moved if os.path.exists(moved) else path
    return file.source if os.path.abspath(file.source) == path else path
