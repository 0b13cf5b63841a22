"""The best spans of each window, and of a question over all its windows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qa_plugins.data.windows import Window
from qa_plugins.squad.examples import Example

_MASKED = -1e30  # a score below this marks a token that the model ruled out


class Scores(NamedTuple):
    """What every model ends in. Span (i, j) scores start[i] + end[j] - no_answer."""

    start: Tensor  # (batch, passage length)
    end: Tensor
    no_answer: Tensor  # (batch,)


class Place(NamedTuple):
    context_index: int
    start: int
    end: int


class Evidence:
    """The best distinct spans for one question, each with its log-odds against no answer.

    Those odds are taken within a window, so they compare across windows and passages.
    """

    def __init__(self, example: Example, windows_left: int, top_k: int) -> None:
        self.example, self.windows_left, self._top_k = example, windows_left, top_k
        self.spans: dict[Place, float] = {}  # best first
        self.log_total = -math.inf  # over all spans, kept or not

    def add(self, spans: dict[Place, float], log_total: float) -> None:
        for place, score in spans.items():  # overlapping windows see some spans twice
            self.spans[place] = max(score, self.spans.get(place, -math.inf))
        ranked = sorted(self.spans.items(), key=lambda item: (-item[1], item[0]))
        self.spans = dict(ranked[: self._top_k])
        self.log_total = float(np.logaddexp(self.log_total, log_total))
        self.windows_left -= 1

    def text(self, place: Place) -> str:
        return self.example.contexts[place.context_index][place.start : place.end]

    @property
    def best_text(self) -> str:
        return self.text(next(iter(self.spans))) if self.spans else ""

    @property
    def best_score(self) -> float:
        return next(iter(self.spans.values()), -math.inf)


def best_spans(
    scores: Scores, can_start: Tensor, can_end: Tensor, max_length: int, top_k: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each row's `top_k` scores, first positions and last positions, and its log-sum over spans."""
    reach = min(max_length, scores.start.size(1))
    start = scores.start - scores.no_answer[:, None]
    start = start.masked_fill(~can_start | (start < _MASKED), -math.inf)
    end = scores.end.masked_fill(~can_end | (scores.end < _MASKED), -math.inf)
    ends = torch.nn.functional.pad(end, (0, reach - 1), value=-math.inf).unfold(1, reach, 1)
    spans = (start[..., None] + ends).flatten(1)  # (batch, first position x length)
    values, indices = spans.topk(min(top_k, spans.size(1)))
    first = indices // reach
    return values, first, first + indices % reach, spans.logsumexp(1)


def gather_evidence(
    scores: Scores,
    windows: Sequence[Window],
    evidence: dict[Example, Evidence],
    max_length: int,
    top_k: int = 1,
) -> None:
    """Adds a batch's best spans to the evidence of their questions."""
    edges = np.zeros((2, *scores.start.shape), bool)  # never position 0, nor padding
    for row, window in enumerate(windows):
        passage, offsets = window.passage, window.passage.text.offsets
        edges[0, row, 1 : len(passage)] = offsets.can_start[passage.start : passage.stop]
        edges[1, row, 1 : len(passage)] = offsets.can_end[passage.start : passage.stop]
    can_start, can_end = torch.from_numpy(edges).to(scores.start.device)
    found = (part.tolist() for part in best_spans(scores, can_start, can_end, max_length, top_k))
    for window, values, firsts, lasts, log_total in zip(windows, *found, strict=True):
        if math.isnan(log_total):
            raise FloatingPointError("the model's scores are not numbers")
        spans = {
            Place(window.context_index, *window.characters(first, last)): value + window.log_prior
            for value, first, last in zip(values, firsts, lasts, strict=True)
            if value > -math.inf
        }
        if window.example not in evidence:
            evidence[window.example] = Evidence(window.example, window.siblings, top_k)
        evidence[window.example].add(spans, log_total + window.log_prior)
