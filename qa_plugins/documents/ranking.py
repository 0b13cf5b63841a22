"""Orders the passages that BM25 finds, by how closely they hold the question's words."""

import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from qa_plugins.documents.passages import SENTENCE_END, Passage
from qa_plugins.documents.terms import analyzer, searchable, terms

_USUAL_TERMS = 80  # in a passage


class Match(NamedTuple):
    """Each is a sum of the inverse frequencies of some of the question's terms."""

    bm25: float
    anywhere: float
    in_one_sentence: float
    in_pairs: float  # beside the term that follows it in the question


# A softmax regression on 1,400 development questions, over 21,000 passages
WEIGHTS = Match(1.4, 0.4, 1.1, 1.2)


def rarity(count: int, total: int) -> float:
    """Inverse frequency. A few files say little about which words are common."""
    return math.log((total + 50) / (count + 1))


def match(
    question: Sequence[str], weights: Mapping[str, float], about: str, passage: Passage
) -> Match:
    title = terms(f"{about}\n{passage.text[: passage.body]}")
    sentences = list(
        map(analyzer().analyze, SENTENCE_END.split(searchable(passage.text[passage.body :])))
    )
    shared = [[term for term in part if term in weights] for part in (title, *sentences)]
    counts = Counter(term for part in shared for term in part)
    damping = 0.5 + 0.5 * (len(title) + sum(map(len, sentences))) / _USUAL_TERMS
    near = {
        (one, other)
        for part, found in zip((title, *sentences), shared, strict=True)
        if len(found) > 1
        for place, one in enumerate(part)
        if one in weights
        for other in part[place + 1 : place + 3]
    }

    def total(found: Sequence[str]) -> float:
        return math.fsum(weights[term] for term in set(found))

    return Match(
        sum(weights[term] * 2 * count / (count + damping) for term, count in counts.items()),
        total(list(counts)),
        max(total([*shared[0], *part]) for part in shared),
        math.fsum(min(weights[a], weights[b]) for a, b in near.intersection(pairwise(question))),
    )


def score(found: Match, whole: float) -> float:
    """The log-odds that this is the passage, up to a constant. `whole` is for every term."""
    return math.fsum(map(operator.mul, WEIGHTS, found)) / math.sqrt(whole)
