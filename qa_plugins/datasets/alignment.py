"""Finds gold answers in their passages, and keeps count of what had to be repaired."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from qa_plugins.datasets.examples import Example, Gold

MOVED = "wrong answer offsets, moved to the nearest occurrence"
AMBIGUOUS = "answers with no offset and several occurrences, placed at the first"
WIDENED = "answers that start or end inside a token, widened to cover it"
ABSENT = "answers that are not in the passage (scored, but never trained on)"
TOO_LONG = "answers that fit in no window (scored, but never trained on)"


class Location(NamedTuple):
    context_index: int
    start: int
    end: int
    repair: str | None = None


class Repairs:
    """One summary of a file's repairs, which names the questions that training leaves out."""

    def __init__(self) -> None:
        self.questions: dict[str, list[str]] = defaultdict(list)

    def note(self, kind: str, example: Example) -> None:
        self.questions[kind].append(example.place if example.id is None else str(example.id))

    def lines(self, names_shown: int | None = 5) -> list[str]:
        lines = []
        for kind, names in self.questions.items():
            shown = names[:names_shown] if kind in (ABSENT, TOO_LONG) else []
            listing = f": {'; '.join(shown)}{'; ...' * (len(shown) < len(names))}" if shown else ""
            lines.append(f"{len(names):,} {kind}{listing}")
        return lines


def absent_answers(examples: Iterable[Example]) -> str:
    """Names the questions that no reader can get right, or is empty if there are none."""
    repairs = Repairs()
    for example in examples:
        golds, contexts = example.answers, example.contexts
        if golds and any(contexts) and not locate(golds, contexts):
            repairs.note(ABSENT, example)
    return "".join(repairs.lines())


def locate(golds: Iterable[Gold], contexts: tuple[str, ...]) -> Location | None:
    """Where the first of `golds` that occurs at all lies, without white space at its edges."""
    for gold in golds:
        text = gold.text.strip()
        hint = None if gold.start is None else gold.start + gold.text.index(text)
        for index, context in enumerate(contexts):
            if hint is not None and context.startswith(text, hint):
                return Location(index, hint, hint + len(text))
        if found := _occurrences(text, contexts):
            if hint is None:
                return found[0]._replace(repair=AMBIGUOUS if len(found) > 1 else None)
            return min(found, key=lambda place: abs(place.start - hint))._replace(repair=MOVED)
    return None


def _occurrences(text: str, contexts: tuple[str, ...]) -> list[Location]:
    """As whole words if it occurs so, else anywhere, else in any case. Spacing may differ."""
    body = r"\s+".join(map(re.escape, text.split()))
    bounded = (
        r"(?<![A-Za-z0-9])" * text[0].isalnum() + body + r"(?![A-Za-z0-9])" * text[-1].isalnum()
    )
    for pattern in (bounded, body, f"(?i){bounded}"):
        found = [
            Location(index, *match.span())
            for index, context in enumerate(contexts)
            for match in re.finditer(pattern, context)
        ]
        if found:
            return found
    return []
