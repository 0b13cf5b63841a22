"""Lengths, groups of questions, and bootstrap intervals."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qa_plugins.answering.words import WordSplitter
from qa_plugins.datasets.examples import Example

_RESAMPLES = 1000
_FEWEST_DIFFERENCES = 6  # with fewer, even all in one direction is chance over 5% of the time
_QUESTION_WORD = re.compile(
    r"\b(how many|how much|what|which|who|when|where|why|how)(?:m|se)?\b", re.I
)


class Lengths(NamedTuple):
    """In tokens, for each question; `words` is in characters, for each token of each passage."""

    context: np.ndarray
    question: np.ndarray
    answer: np.ndarray  # 0 where there is none
    words: np.ndarray

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Lengths":
        split, counts, words = WordSplitter().split, {}, []
        for source in dict.fromkeys(source for each in examples for source in each.contexts):
            words.append(np.fromiter(map(len, split(source).words), np.int32))
            counts[source] = len(words[-1])
        return cls(
            np.array([sum(map(counts.__getitem__, each.contexts)) for each in examples]),
            np.array([len(split(each.question)) for each in examples]),
            np.array(
                [len(split(each.answers[0].text)) if each.answers else 0 for each in examples]
            ),
            np.concatenate(words),
        )


def question_word(question: str) -> str:
    found = _QUESTION_WORD.search(question)
    return found[1].lower() if found else "other"


def groupings(examples: Sequence[Example], lengths: Lengths) -> dict[str, dict[str, np.ndarray]]:
    """For each way to group the questions, each group's name and mask."""
    words = np.array([question_word(each.question) for each in examples])
    by_word = {str(word): words == word for word in np.unique(words)}
    answers = {"none": lengths.answer == 0} | _ranges(lengths.answer, [1, 2, 3, 5, 10])
    ways = {
        "Question word": dict(sorted(by_word.items(), key=lambda group: -group[1].sum())),
        "Tokens in the answer": {name: mask for name, mask in answers.items() if mask.any()},
        "Tokens in the question": _ranges(lengths.question, [0, 8, 12, 16]),
        "Tokens in the passage": _ranges(lengths.context, [0, 100, 150, 200, 400, 2000]),
    }
    return {name: groups for name, groups in ways.items() if len(groups) > 1}


def is_unspaced(examples: Sequence[Example]) -> bool:
    """As Chinese and Thai are written."""
    text = "".join(each.contexts[0][:1000] for each in examples[:1000])
    return len(text.split()) < len(text) / 15


def _ranges(values: np.ndarray, edges: list[int]) -> dict[str, np.ndarray]:
    groups = {f"{edges[-1]}+": values >= edges[-1]}
    for low, high in reversed(list(zip(edges, edges[1:], strict=False))):
        name = str(low) if high == low + 1 else f"{low}-{high - 1}"
        groups = {name: (low <= values) & (values < high)} | groups
    return {name: mask for name, mask in groups.items() if mask.any()}


class Estimate(NamedTuple):
    """A mean, and its 95% interval."""

    mean: float
    low: float
    high: float


class Difference(NamedTuple):
    estimate: Estimate
    questions: int  # on which the two differ
    is_clear: bool


def estimates(scores: np.ndarray, examples: Sequence[Example]) -> list[Estimate]:
    """For each column of scores from 0 to 100, if there are any rows."""
    if not examples:
        return []
    # Resampling finds no spread where all are right, or all wrong. This is the binomial bound.
    unseen = 100 * (1 - 0.025 ** (1 / len(examples)))
    return [
        Estimate(mean, 100 - unseen if mean == 100 else low, unseen if mean == 0 else high)
        for mean, low, high in zip(scores.mean(0), *bootstrap(scores, examples), strict=True)
    ]


def difference(gains: np.ndarray, examples: Sequence[Example]) -> Difference:
    """From one reader's gain over another on each question."""
    (low,), (high,) = bootstrap(gains[:, None], examples)
    differing = int(np.count_nonzero(gains))
    is_clear = differing >= _FEWEST_DIFFERENCES and not low <= 0 <= high
    return Difference(Estimate(gains.mean(), low, high), differing, is_clear)


def bootstrap(values: np.ndarray, examples: Sequence[Example]) -> np.ndarray:
    """(2, columns): the 95% interval of each column's mean.

    Whole passages are resampled, since questions on one passage are not independent. With
    fewer than ten passages, questions are.
    """
    passages = {
        contexts: index
        for index, contexts in enumerate(dict.fromkeys(e.contexts for e in examples))
    }
    units = np.array(
        [passages[each.contexts] for each in examples]
        if len(passages) >= 10
        else range(len(examples))
    )
    sums = np.stack([np.bincount(units, column) for column in (*values.T, np.ones(len(units)))], 1)
    generator = np.random.default_rng(0)
    totals = np.array(
        [sums[generator.integers(len(sums), size=len(sums))].sum(0) for _ in range(_RESAMPLES)]
    )
    return np.percentile(totals[:, :-1] / totals[:, -1:], [2.5, 97.5], axis=0)
