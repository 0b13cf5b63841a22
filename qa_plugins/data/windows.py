"""Cuts a question's passages into overlapping windows, and places its gold answer in each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qa_plugins.data.relevance import log_priors
from qa_plugins.data.text import Segment, Text
from qa_plugins.squad import alignment
from qa_plugins.squad.alignment import Location, Repairs
from qa_plugins.squad.examples import Example

Span = tuple[int, int]  # first and last position in a window, where the passage starts at 1
NO_ANSWER: Span = (0, 0)
NO_TARGET: Span = (-1, -1)  # nothing can be learnt from this window


@dataclass(slots=True, eq=False)
class Window:
    example: Example
    question: Segment
    passage: Segment
    context_index: int
    siblings: int  # the question's windows, this one included
    log_prior: float
    target: Span = NO_TARGET
    plausible_target: Span = NO_TARGET

    def __len__(self) -> int:  # AllenNLP's bucket sampler measures every field, metadata too
        return len(self.passage)

    def covering(self, start: int, end: int) -> Span | None:
        """The smallest answer that covers these characters, if all of it is in this window."""
        passage, offsets = self.passage, self.passage.text.offsets
        first = int(offsets.ends.searchsorted(np.int32(start), "right"))
        last = int(offsets.starts.searchsorted(np.int32(end), "left")) - 1
        if not passage.start <= first <= last < passage.stop:
            return None
        while first > passage.start and not offsets.can_start[first]:
            first -= 1
        while last < passage.stop - 1 and not offsets.can_end[last]:
            last += 1
        return first - passage.start + 1, last - passage.start + 1

    def characters(self, first: int, last: int) -> tuple[int, int]:
        offsets, shift = self.passage.text.offsets, self.passage.start - 1
        return int(offsets.starts[first + shift]), int(offsets.ends[last + shift])


def cut_windows(
    example: Example, question: Segment, contexts: Sequence[Text], length: int, stride: int
) -> list[Window]:
    """An empty passage gets one empty window, so that every question has at least one."""
    places = []
    for index, text in enumerate(contexts):
        last = max(len(text) - length, 0)  # the last window is full too
        for start in (*range(0, last, stride), last):
            places.append((index, Segment(text, start, min(start + length, len(text)), True)))
    priors = log_priors(question, [passage for _, passage in places])
    return [
        Window(example, question, passage, index, len(places), prior)
        for (index, passage), prior in zip(places, priors, strict=True)
    ]


def place_targets(windows: Sequence[Window], repairs: Repairs) -> None:
    example = windows[0].example
    if plausible := alignment.locate(example.plausible_answers, example.contexts):
        for window in windows:
            window.plausible_target = _target(window, plausible)
    if example.answers is None:
        return
    gold = alignment.locate(example.answers, example.contexts)
    if example.answers and gold is None:
        repairs.note(alignment.ABSENT, example)
        return
    for window in windows:
        window.target = _target(window, gold) if gold else NO_ANSWER
        if gold and window.target != NO_TARGET:
            window.plausible_target = window.target
    if gold is None:
        return
    positive = next((window for window in windows if window.target != NO_TARGET), None)
    if positive is None:
        repairs.note(alignment.TOO_LONG, example)
        return
    if gold.repair:
        repairs.note(gold.repair, example)
    if positive.characters(*positive.target) != (gold.start, gold.end):
        repairs.note(alignment.WIDENED, example)
    for window in windows:
        if window.target == NO_TARGET and _is_clearly_negative(window, gold):
            window.target = NO_ANSWER


def _target(window: Window, gold: Location) -> Span:
    here = window.context_index == gold.context_index
    return (window.covering(gold.start, gold.end) if here else None) or NO_TARGET


def _is_clearly_negative(window: Window, gold: Location) -> bool:
    """It holds no part of the gold span, and no other copy of an answer's text."""
    if len(window.passage) == 1:
        return True
    start, end = window.characters(1, len(window.passage) - 1)
    if window.context_index == gold.context_index and start < gold.end and gold.start < end:
        return False
    source = window.passage.text.source[start:end].lower()
    return not any(answer.text.strip().lower() in source for answer in window.example.answers or ())
