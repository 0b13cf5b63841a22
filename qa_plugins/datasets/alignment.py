"""Finds gold answers in their passages, and keeps count of what had to be repaired."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from qa_plugins.datasets.examples import Alias, Example, Gold
from qa_plugins.datasets.matching import as_written, cuts_word, in_any_form, is_whole_at

MOVED = "wrong answer offsets, moved to the nearest occurrence"
AMBIGUOUS = "answers with no offset and several occurrences, placed at the first"
WIDENED = "answers that start or end inside a token, widened to cover it"
ABSENT = "answers that are not in the passage (scored, but never trained on)"
TOO_LONG = "answers that fit in no window (scored, but never trained on)"
_DRIFT = 20  # characters by which an offset may miss, and still vouch for part of a word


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
        if isinstance(gold, Alias) or not text:
            continue
        hint = None if gold.start is None else gold.start + gold.text.index(text)
        for index, context in enumerate(contexts):
            if hint is not None and _is_at(text, context, hint):
                return Location(index, hint, hint + len(text))
        if found := _occurrences(text, hint, contexts):
            if hint is None:
                return found[0]._replace(repair=AMBIGUOUS if len(found) > 1 else None)
            return min(found, key=lambda place: abs(place.start - hint))._replace(repair=MOVED)
    return None


def _is_at(text: str, context: str, start: int) -> bool:
    if _fits_by_chance(text):
        return is_whole_at(text, context, start)
    return context.startswith(text, start)


def _fits_by_chance(text: str) -> bool:
    """Offsets are often made by a search, which finds `no` in `not`."""
    return len(text) <= 3 and text.isalpha()


def _occurrences(text: str, hint: int | None, contexts: tuple[str, ...]) -> list[Location]:
    """As whole words: as written if it occurs so, else in any case and Unicode form."""
    parts: list[Location] = []
    for search in (as_written, in_any_form):
        wholes: list[Location] = []
        for index, context in enumerate(contexts):
            for span in search(text, context):
                (parts if cuts_word(context, *span) else wholes).append(Location(index, *span))
        if wholes:
            return wholes
    if _fits_by_chance(text):
        return []
    if text.isalpha() and text.lower() == text.upper():  # Arabic and Hebrew attach small words
        return parts
    return [each for each in parts if hint is not None and abs(each.start - hint) <= _DRIFT]
