"""Gives labels their passage's spelling, since scores compare text.

Spreadsheets, pandas and JSON rewrite numbers and dates, and editors change Unicode forms.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.examples import Alias, Gold
from qa_plugins.datasets.matching import is_whole_at

_NUMBER = re.compile(r"[-+]?\d{1,40}(?:\.\d{1,40})?(?:[eE][-+]?\d{1,3})?")
_MIDNIGHT = re.compile(r"[ T]00:00:00(?:\.0+)?Z?$")
_DATE_FORMS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%y",
    "%b-%y",
)
_TIME = re.compile(r"0?(\d\d?:\d\d):00")
_DIGITS = r"(?:(?<![\w.])\.)?\d+(?:[.,'\u2019]\d+)*"
_SPACED = r"(?<!\d)\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3})+(?!\d)(?:[.,]\d+)?"
_MINUS = re.compile(r"[-\u2212\u2013][$\u00a3\u00a5\u20ac]?$")
_PERCENT = re.compile(r"\s?%")
# How a passage may write a number, and its decimal mark then.
_NOTATIONS = (
    (re.compile(r"(?:\d*|\d{1,3}(?:,\d{2,3})*,\d{3})(?:\.\d+)?"), "."),
    (re.compile(r"\d+,(?!\d{3}$)\d+|\d{1,3}(?:\.\d{3})+(?:,\d+)?"), ","),
)


def respelt(golds: tuple[Gold, ...], contexts: tuple[str, ...]) -> tuple[Gold, ...]:
    if not any(contexts):  # nothing says whether 2.0 is a version or pandas's 2
        whole = (gold.text[:-2] for gold in golds if re.fullmatch(r"-?\d+\.0", gold.text))
        return (*golds, *map(Alias, whole))
    return tuple(gold if isinstance(gold, Alias) else _respelt(gold, contexts) for gold in golds)


def _respelt(gold: Gold, contexts: tuple[str, ...]) -> Gold:
    text, hint = gold.text.strip(), gold.start
    if hint is not None and is_whole_at(text, contexts[0], hint):
        return gold
    if _NUMBER.fullmatch(text):
        found = [each for context in contexts for each in _numbers(Decimal(text), context)]
        if found:
            _, spelling = min(
                found, key=lambda each: (hint is not None and abs(each[0] - hint), each[1] != text)
            )
            return gold if spelling == text else Gold(spelling, hint)
    if any(text in context for context in contexts):
        return gold
    if place := locate((Gold(each, hint) for each in (text, *_dates(text))), contexts):
        return Gold(contexts[place.context_index][place.start : place.end], hint)
    return gold


def _numbers(value: Decimal, context: str) -> Iterator[tuple[int, str]]:
    """Where and how the passage writes this value."""
    for pattern in (_DIGITS, _SPACED):
        for match in re.finditer(pattern, context):
            start, end = match.span()
            if value < 0:
                if not (minus := _MINUS.search(context, max(start - 2, 0), start)):
                    continue
                start = minus.start()
            for reading in _readings(match.group()):
                if reading == value.copy_abs():
                    yield start, context[start:end]
                elif (percent := _PERCENT.match(context, end)) and reading / 100 == abs(value):
                    yield start, context[start : percent.end()]


def _readings(written: str) -> Iterator[Decimal]:
    written = re.sub(r"[\s'\u2019]", "", written)
    for notation, mark in _NOTATIONS:
        if len(written) < 100 and notation.fullmatch(written):
            yield Decimal(re.sub(rf"[^\d{mark}]", "", written).replace(mark, "."))


def _dates(text: str) -> list[str]:
    """What people may have typed, for a spreadsheet to save this date or time."""
    if time := _TIME.fullmatch(text):
        return [text[:5], time[1]]
    spellings = []
    for form in _DATE_FORMS if len(text) < 40 and re.search(r"\d\d", text) else ():
        try:
            day = datetime.strptime(_MIDNIGHT.sub("", text), form)
        except ValueError:
            continue
        names = f"{day:%B}", f"{day:%b}"
        for year in (day.year, day.year - 100) if "%y" in form else (day.year,):
            for d, m in ((str(day.day), str(day.month)), (f"{day:%d}", f"{day:%m}")):
                spellings += [f"{year}-{m}-{d}", f"{d}/{m}/{year}", f"{m}/{d}/{year}"]
                spellings += [f"{d}.{m}.{year}", *(f"{d} {name} {year}" for name in names)]
                spellings += [f"{name} {d}{comma} {year}" for name in names for comma in (",", "")]
            spellings += [f"{name} {year}" for name in names if day.day == 1]
    return spellings
