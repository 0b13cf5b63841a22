"""Questions that are put to a collection: which passages are read, and how the search counts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from statistics import fmean
from typing import Protocol, runtime_checkable

from qa_plugins.answering.windows import Window
from qa_plugins.datasets.examples import Example
from qa_plugins.documents.passages import Hit

SEARCHED = 20
MOST_READ = 8
# Chosen on 600 development questions, asked with and without their answers in the collection
MARGIN = 3.0  # a passage whose search score is further below the best is not read
_SEARCH_WEIGHT = 1.5  # beside the reader's log-odds
_ON_TOPIC_WEIGHT = 6.0
_ON_TOPIC = 2 / 3  # a passage with less of the question than this counts against its answer


@runtime_checkable
class Searchable(Protocol):
    """As `Documents` is."""

    def search(self, question: str, count: int) -> list[Hit]:
        """At least one passage, best first."""


@dataclass(slots=True, eq=False)
class Retrieved(Example):
    """Its `contexts` are the first of its `hits`."""

    hits: tuple[Hit, ...] = ()


def retrieved(example: Example, documents: Searchable) -> Retrieved:
    """The question with passages from the documents, in place of any that it came with."""
    hits = documents.search(example.question, SEARCHED)
    read = [hit.passage.text for hit in hits[:MOST_READ] if hit.score >= hits[0].score - MARGIN]
    values = {field.name: getattr(example, field.name) for field in fields(Example)}
    values |= {"contexts": tuple(read), "sources": (), "listed_contexts": False}
    return Retrieved(**values, hits=tuple(hits))


def log_prior(hit: Hit, best: Hit) -> float:
    return _SEARCH_WEIGHT * (hit.score - best.score) + _ON_TOPIC_WEIGHT * (hit.share - _ON_TOPIC)


def weigh(window: Window) -> None:
    """The search knows the whole collection, so its prior replaces that of `relevance`."""
    if isinstance(window.example, Retrieved):
        hits = window.example.hits
        window.log_prior, window.suspicion = log_prior(hits[window.context_index], hits[0]), 0.0


def recall(examples: Iterable[Example]) -> dict[str, float]:
    """Of 100 answerable questions, how many had a gold answer's words in the passages found.

    `recall` counts the passages that were read, so it bounds what the reader could get.
    """
    found = [(_rank(each), len(each.contexts)) for each in examples if each.answers]
    if not found:
        return {}
    scores = {"recall": 100 * fmean(rank < read for rank, read in found)}
    for count in (1, 5, SEARCHED):
        scores[f"recall_at_{count}"] = 100 * fmean(rank < count for rank, _ in found)
    return scores | {"passages_read": fmean(read for _, read in found)}


def _rank(example: Example) -> int:
    golds = {_words(gold.text) for gold in example.answers or ()}
    texts = (_words(hit.passage.text) for hit in getattr(example, "hits", ()))
    return next(
        (rank for rank, text in enumerate(texts) if any(g in text for g in golds)), SEARCHED
    )


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_\u0e00-\u0eff\u3040-\u9fff]+|\w", text.casefold()), ""])
