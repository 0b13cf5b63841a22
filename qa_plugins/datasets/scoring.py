"""SQuAD 2.0's scores, under the official script's names, and the reports' additions."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def normalize_answer(text: str) -> str:
    """As the official script does: no case, ASCII punctuation or articles."""
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split())


def compute_f1(answer: str, gold: str) -> float:
    ours, theirs = (Counter(normalize_answer(text).split()) for text in (answer, gold))
    if not (ours and theirs):
        return float(ours == theirs)
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


class Score(NamedTuple):
    exact: float
    f1: float


class Outcome(NamedTuple):
    """What one question earns if its best span is given, and if it is withheld."""

    answerable: bool
    answering: Score
    abstaining: Score
    answered: bool
    no_answer_probability: float

    @property
    def score(self) -> Score:
        return self.answering if self.answered else self.abstaining


def judge(
    span: str, golds: Sequence[str], answered: bool = True, no_answer_probability: float = 0.0
) -> Outcome:
    # As in the official script, a gold answer such as "the" counts as no answer at all.
    normal = {normalize_answer(gold) for gold in set(golds)} - {""} or {""}
    exact = float(normalize_answer(span) in normal)
    f1 = exact or max(compute_f1(span, gold) for gold in normal)
    empty = float(normal == {""})
    answering, abstaining = Score(exact, f1), Score(empty, empty)
    return Outcome(
        bool(golds), answering, abstaining, answered and bool(span), no_answer_probability
    )


def summarize(outcomes: Sequence[Outcome]) -> dict[str, float]:
    answerable = [outcome for outcome in outcomes if outcome.answerable]
    unanswerable = [outcome for outcome in outcomes if not outcome.answerable]
    answered = [outcome for outcome in answerable if outcome.answered]
    wrongly_answered = sum(outcome.answered for outcome in unanswerable)

    scores: dict[str, float] = {}
    for prefix, part in (("", outcomes), ("HasAns_", answerable), ("NoAns_", unanswerable)):
        if part:
            scores |= _means(prefix, part) | {f"{prefix}total": len(part)}
    for name in Score._fields:
        scores[f"best_{name}"], scores[f"best_{name}_thresh"] = _best_threshold(outcomes, name)
    scores["AvNA"] = 100 * fmean(outcome.answered == outcome.answerable for outcome in outcomes)
    return (
        scores
        | _means("answered_", answered)
        | {
            "HasAns_answered": len(answered),
            "HasAns_abstained": len(answerable) - len(answered),
            "NoAns_answered": wrongly_answered,
            "NoAns_abstained": len(unanswerable) - wrongly_answered,
        }
    )


def _means(prefix: str, outcomes: Sequence[Outcome]) -> dict[str, float]:
    return {
        prefix + name: 100
        * sum(outcome.score[index] for outcome in outcomes)
        / max(len(outcomes), 1)
        for index, name in enumerate(Score._fields)
    }


def sweep(
    outcomes: Sequence[Outcome], doubts: Sequence[float], name: str
) -> list[tuple[float, float]]:
    """For each doubt, ascending, the total score if questions up to that doubt are answered.

    The first point, at minus infinity, answers nothing.
    """
    total = sum(getattr(outcome.abstaining, name) for outcome in outcomes)
    points = [(float("-inf"), total)]
    ranked = sorted(zip(doubts, outcomes, strict=True), key=lambda pair: pair[0])
    for doubt, tied in groupby(ranked, key=lambda pair: pair[0]):
        total += sum(getattr(o.answering, name) - getattr(o.abstaining, name) for _, o in tied)
        points.append((doubt, total))
    return points


def _best_threshold(outcomes: Sequence[Outcome], name: str) -> tuple[float, float]:
    points = sweep(outcomes, [outcome.no_answer_probability for outcome in outcomes], name)
    threshold, total = max(points, key=lambda point: point[1])
    return 100 * total / len(outcomes), max(threshold, 0.0)
