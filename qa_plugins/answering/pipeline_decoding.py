"""Windows and scores as transformers 5.2's question answering pipeline defined them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qa_plugins.answering.pieces import PieceSplitter
from qa_plugins.answering.spans import Logits
from qa_plugins.answering.text import Segment, Text
from qa_plugins.answering.windower import Splitter, Windower
from qa_plugins.answering.windows import Window, cut_windows
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.errors import InputError


class Result(TypedDict):
    score: float
    start: int
    end: int
    answer: str


class PipelineWindower(Windower):
    """`max_seq_len` counts the question and the special tokens, and `doc_stride` is an overlap."""

    def __init__(
        self,
        base: Windower,
        max_seq_len: int | None,
        doc_stride: int | None,
        max_question_len: int | None,
    ) -> None:
        splitter = base.splitter
        specials = splitter.pair_overhead if isinstance(splitter, PieceSplitter) else 0
        longest = min(max_seq_len or 384, splitter.room(0) + specials)
        self._overlap = min(longest // 2, 128) if doc_stride is None else doc_stride
        self._room = longest - specials
        if self._overlap > longest:
            raise InputError(f"doc_stride ({doc_stride}) is larger than max_seq_len ({longest})")
        cap = max_question_len or base.question_cap
        super().__init__(splitter, base.featurizers, longest, longest, cap)

    def _cut(self, example: Example, text: Text, contexts: list[Text]) -> list[Window] | BadRow:
        question = Segment(text, 0, min(len(text), self.question_cap or len(text)))
        if not len(question):
            return BadRow("the question is empty")
        length = self._room - len(question)
        if length < max(len(contexts[0]), 1) and length <= self._overlap:
            return BadRow(
                f"the question's {len(question):,} tokens leave {max(length, 0)} of max_seq_len "
                f"for the context, which must be more than doc_stride ({self._overlap})"
            )
        step = max(length - self._overlap, 1)
        windows = cut_windows(example, question, contexts, length, step)
        windows[-1].passage = replace(windows[-1].passage, start=step * (len(windows) - 1))
        return windows


class WindowResults(NamedTuple):
    spans: list[Result]
    no_answer: float


class PipelineDecoder:
    """A span's score is p(start) p(end), over its window and the no-answer position."""

    def __init__(self, splitter: Splitter, top_k: int, max_answer_len: int, align: bool) -> None:
        self._top_k, self._longest = top_k, max_answer_len
        self._count = 2 * top_k + 10 if align else top_k  # widened spans may coincide
        self._words = None
        if align and isinstance(splitter, PieceSplitter):
            self._words = lru_cache(maxsize=256)(splitter.word_numbers)

    def window(self, window: Window, logits: Logits) -> WindowResults:
        passage, text = window.passage, window.passage.text
        sides = np.stack([logits.start, logits.end])[:, : len(passage)].astype(np.float64)
        sides = np.exp(sides - sides.max(1, keepdims=True))
        start, end = sides / sides.sum(1, keepdims=True)
        first, last, scores = self._best(start[1:], end[1:])
        if self._words is not None:
            words = self._words(text.source)[passage.start : passage.stop]
            first = words.searchsorted(words[first])
            last = words.searchsorted(words[last], "right") - 1
        starts = text.cleaned.starts_in_original(text.offsets.starts[first + passage.start])
        ends = text.cleaned.ends_in_original(text.offsets.ends[last + passage.start])
        spans = [
            Result(score=score, start=at, end=stop, answer=text.cleaned.original[at:stop])
            for score, at, stop in zip(scores.tolist(), starts.tolist(), ends.tolist(), strict=True)
        ]
        return WindowResults(spans, float(start[0] * end[0]))

    def _best(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
        reach = max(min(self._longest, len(start)), 1)
        scores = (start[:, None] * sliding_window_view(np.pad(end, (0, reach)), reach)[:-1]).ravel()
        if np.isnan(scores).any():
            raise FloatingPointError("the model's scores are not numbers")
        chosen = np.flatnonzero(scores)
        if len(chosen) > self._count:
            chosen = chosen[np.argpartition(-scores[chosen], self._count)[: self._count]]
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        return chosen // reach, chosen // reach + chosen % reach, scores[chosen]

    def results(self, windows: Sequence[WindowResults], may_abstain: bool) -> list[Result]:
        """Spans with the same text add up, across windows too, so a score can pass 1."""
        merged: dict[str, Result] = {}
        for span in (span for window in windows for span in window.spans):
            if (first := merged.setdefault(span["answer"].lower(), span)) is not span:
                first["score"] += span["score"]
        found = list(merged.values())
        if may_abstain:
            least = min(window.no_answer for window in windows)
            found.append(Result(score=least, start=0, end=0, answer=""))
        return sorted(found, key=lambda result: -result["score"])[: self._top_k]
