"""The best spans of one window."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qa_plugins.answering.windows import Window

USUAL_LENGTH = 30
_MASKED = -1e30  # a logit below this marks a token that the model ruled out
_CLEAR = 1.0  # the margin by which a long span must beat being two rival answers
_LIKELY = 4.0  # a start or end is likely if its logit is within this of the best
_LONG = 8  # units; an answer of so many that ends where reading stopped was cut short
_STOPS = frozenset(".!?;\u3002")
_LEAST_SHARE = 1e-3  # less likely spans are not searched for copies of the best
_MOST_COPIES = 24

Words = Callable[[int, int], str]  # the text from one unit to another


class Logits(NamedTuple):
    """What every model ends in. Span (i, j) scores start[i] + end[j] - no_answer."""

    start: np.ndarray  # (passage length,), where position 0 is the no-answer token
    end: np.ndarray
    no_answer: float


class AnswerLength(NamedTuple):
    """All spans of up to `units` compete. Unless `strict`, so does one that the model marks out."""

    units: int = USUAL_LENGTH
    strict: bool = False


class CharSpan(NamedTuple):
    context_index: int
    start: int
    end: int

    def overlaps(self, other: "CharSpan") -> bool:
        here = self.context_index == other.context_index
        return here and self.start < other.end and other.start < self.end


class WindowSpans(NamedTuple):
    window: Window
    scores: dict[CharSpan, float]  # log-odds against no answer, best first
    log_total: float  # over all spans, listed or not


def best_spans(
    window: Window, logits: Logits, length: AnswerLength, top_k: int = 1, overlapping: bool = False
) -> WindowSpans:
    """At least the `top_k` best spans that do not overlap, and any others that are likely."""
    units, tokens = window.passage.text.units, slice(1, len(window.passage))
    owners = units.of_token[window.passage.start : window.passage.stop]
    sides = np.stack([logits.start[tokens], logits.end[tokens]]).astype(np.float64)
    if np.isnan(sides).any() or math.isnan(logits.no_answer):
        raise FloatingPointError("the model's scores are not numbers")
    if not (sides > _MASKED).any():
        return WindowSpans(window, {}, -math.inf)
    # A model may point into a unit, at the digits of "-$4,200". That counts for the whole of it.
    start, end = np.maximum.reduceat(sides, np.flatnonzero(np.diff(owners, prepend=-1)), axis=1)
    start[start < _MASKED] = end[end < _MASKED] = -math.inf
    own = slice(owners[0], owners[-1] + 1)
    end[units.markers[own]] = -math.inf
    starts, ends, paragraphs = units.starts[own], units.ends[own], units.paragraphs[own]
    context = window.example.contexts[window.context_index]

    def words(first: int, last: int) -> str:
        return context[starts[first] : ends[last]]

    stops = paragraphs.searchsorted(paragraphs, "right")  # the first unit that each cannot reach
    if not length.strict:
        _finish_sentence(start, end, stops, words)
    first, last, scores = _spans(start - logits.no_answer, end, stops, length)
    for copy, next_copy in _copies(start, end, words):
        kept = (first != copy) | (last < next_copy)
        first, last, scores = first[kept], last[kept], scores[kept]
    if not len(scores):
        return WindowSpans(window, {}, -math.inf)
    best = scores.max()
    log_total = float(best + np.log(np.exp(scores - best).sum()))
    if overlapping:
        chosen = np.argsort(-scores, kind="stable")[:top_k].tolist()
    else:
        chosen = _apart(first, last, scores, top_k, log_total + math.log(_LEAST_SHARE))
    edges = starts[first[chosen]].tolist(), ends[last[chosen]].tolist()
    places = (CharSpan(window.context_index, *each) for each in zip(*edges, strict=True))
    return WindowSpans(window, dict(zip(places, scores[chosen].tolist(), strict=True)), log_total)


def _finish_sentence(start: np.ndarray, end: np.ndarray, stops: np.ndarray, words: Words) -> None:
    """A model that prunes tokens may stop reading inside a list. Its end moves to the stop."""
    first, last = int(start.argmax()), int(end.argmax())
    if last - first < _LONG or np.isfinite(end[last + 1 : last + 3]).all():
        return
    rest = range(last, stops[last])
    final = next((unit - 1 for unit in rest if words(unit, unit) in _STOPS), rest[-1])
    if final > last:
        end[final], end[last] = end[last], -math.inf


def _copies(start: np.ndarray, end: np.ndarray, words: Words) -> Iterator[tuple[int, int]]:
    """Where a likely answer starts, and where it starts again. No span bridges the two."""
    firsts = np.flatnonzero(start > start.max() - _LIKELY)[:_MOST_COPIES].tolist()
    for first, again in combinations(firsts, 2):
        if words(first, first) == words(again, again):
            size = int(end[first:again].argmax())
            likely = end[first + size] > end.max() - _LIKELY and again + size < len(end)
            if likely and words(first, first + size) == words(again, again + size):
                yield first, again


def _spans(
    start: np.ndarray, end: np.ndarray, stops: np.ndarray, length: AnswerLength
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first unit, last unit and score of every span that may be an answer."""
    reach, firsts = min(length.units, len(start)), np.flatnonzero(start > -math.inf)
    ends = sliding_window_view(np.append(end, [-math.inf] * (reach - 1)), reach)[firsts]
    room = stops[firsts] - firsts
    rows, steps = np.nonzero((np.arange(reach) < room[:, None]) & (ends > -math.inf))
    first = firsts[rows]
    last = first + steps
    if not length.strict and (marked := _marked_out(start, end)):
        size = marked[1] - marked[0] + 1
        crosses = marked[1] >= stops[marked[0]]
        if size > (USUAL_LENGTH if crosses else reach):
            first, last = np.append(first, marked[0]), np.append(last, marked[1])
    return first, last, start[first] + end[last]


def _marked_out(start: np.ndarray, end: np.ndarray) -> tuple[int, int] | None:
    """The likeliest start and end, unless they look like the outer edges of two rival answers."""
    first, last = int(start.argmax()), int(end.argmax())
    if last <= first:
        return None
    # For each cut, how nearly one answer ends before it and another starts after it.
    closing = np.maximum.accumulate(end[first:last]) - end[last]
    opening = np.maximum.accumulate(start[last:first:-1])[::-1] - start[first]
    return (first, last) if np.minimum(closing, opening).max() < -_CLEAR else None


def _apart(
    first: np.ndarray, last: np.ndarray, scores: np.ndarray, count: int, floor: float
) -> list[int]:
    """Non-maximum suppression. It takes `count` spans, and goes on while they are above `floor`."""
    chosen: list[int] = []
    left = (
        np.flatnonzero(scores >= min(floor, scores.max())) if count == 1 else np.arange(len(scores))
    )
    while len(left):
        best = int(left[scores[left].argmax()])
        if len(chosen) >= count and scores[best] < floor:
            break
        chosen.append(best)
        left = left[(last[left] < first[best]) | (first[left] > last[best])]
    return chosen
