"""Cuts a question's passages into overlapping windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qa_plugins.answering.relevance import log_priors
from qa_plugins.answering.text import Segment, Text
from qa_plugins.datasets.examples import Example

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
    log_prior: float  # beside its siblings; see `relevance`
    suspicion: float
    target: Span = NO_TARGET
    more_targets: tuple[Span, ...] = ()  # other labelled spans
    plausible_target: Span = NO_TARGET

    def __len__(self) -> int:  # AllenNLP's bucket sampler measures every field, metadata too
        return len(self.passage)

    def covering(self, start: int, end: int) -> Span | None:
        """The smallest answer that covers these characters, if all of it is in this window."""
        passage, units = self.passage, self.passage.text.units
        first = units.ends.searchsorted(np.int32(start), "right")
        stop = units.starts.searchsorted(np.int32(end), "left")
        first, stop = units.of_token.searchsorted(np.array([first, stop], np.int32)).tolist()
        if not passage.start <= first < stop <= passage.stop:
            return None
        return first - passage.start + 1, stop - passage.start

    def units_in(self, span: Span) -> int:
        owners, shift = self.passage.text.units.of_token, self.passage.start - 1
        return int(owners[span[1] + shift] - owners[span[0] + shift]) + 1

    def characters(self, first: int, last: int) -> tuple[int, int]:
        units, shift = self.passage.text.units, self.passage.start - 1
        first, last = units.of_token[first + shift], units.of_token[last + shift]
        return int(units.starts[first]), int(units.ends[last])


def cut_windows(
    example: Example, question: Segment, contexts: Sequence[Text], length: int, stride: int
) -> list[Window]:
    """An empty passage gets one empty window, so that every question has at least one.

    A passage that is given again is not read again.
    """
    places, firsts = [], dict[Text, int]()
    for index, text in enumerate(contexts):
        if firsts.setdefault(text, index) != index:
            continue
        last = max(len(text) - length, 0)  # the last window is full too
        for start in (*range(0, last, stride), last):
            places.append((index, Segment(text, start, min(start + length, len(text)), True)))
    priors, suspicion = log_priors(question, [passage for _, passage in places])
    return [
        Window(example, question, passage, index, len(places), prior, suspicion)
        for (index, passage), prior in zip(places, priors, strict=True)
    ]
