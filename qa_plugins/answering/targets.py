"""Places a question's labelled spans in its windows, for training."""

from collections.abc import Sequence

from qa_plugins.answering.windows import NO_ANSWER, NO_TARGET, Span, Window
from qa_plugins.datasets import alignment
from qa_plugins.datasets.alignment import Location, Repairs


def place_targets(windows: Sequence[Window], repairs: Repairs) -> None:
    example = windows[0].example
    if plausible := alignment.locate(example.plausible_answers, example.contexts):
        for window in windows:
            window.plausible_target = _target(window, plausible) or NO_TARGET
    if example.answers is None:
        return
    located = (
        alignment.locate([each], example.contexts) for each in dict.fromkeys(example.answers)
    )
    golds = [gold for gold in located if gold]
    if example.answers and not golds:
        repairs.note(alignment.ABSENT, example)
        return
    placed: dict[Location, tuple[int, int]] = {}  # with the characters that are trained on
    for window in windows:
        targets = {span: gold for gold in golds if (span := _target(window, gold))}
        if targets:
            window.target = window.plausible_target = next(iter(targets))
            window.more_targets = tuple(targets)[1:]
            placed |= {gold: window.characters(*span) for span, gold in targets.items()}
    if golds and not placed:
        repairs.note(alignment.TOO_LONG, example)
        return
    for repair in {gold.repair for gold in placed if gold.repair}:
        repairs.note(repair, example)
    if any(characters != (gold.start, gold.end) for gold, characters in placed.items()):
        repairs.note(alignment.WIDENED, example)
    for window in windows:
        if window.target == NO_TARGET and _is_clearly_negative(window, golds):
            window.target = NO_ANSWER


def _target(window: Window, gold: Location) -> Span | None:
    here = window.context_index == gold.context_index
    return window.covering(gold.start, gold.end) if here else None


def _is_clearly_negative(window: Window, golds: Sequence[Location]) -> bool:
    """It holds no part of a gold span, and no other copy of an answer's text."""
    if not golds or len(window.passage) == 1:
        return True
    start, end = window.characters(1, len(window.passage) - 1)
    here = (gold for gold in golds if gold.context_index == window.context_index)
    if any(start < gold.end and gold.start < end for gold in here):
        return False
    source = window.example.contexts[window.context_index][start:end].lower()
    return not any(answer.text.strip().lower() in source for answer in window.example.answers or ())
