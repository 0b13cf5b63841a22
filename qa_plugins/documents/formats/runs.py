"""The lines of a PDF's pages, put in order and cleared of what is not the text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_CONTENTS = re.compile(r"(?:\. ?){8}[. ]{0,400}[\divx]+$")  # a line of the table of contents


class Run(NamedTuple):
    """A line, or the part of one that is in one cell. Several may be stacked into one."""

    text: str
    left: float
    bottom: float
    right: float
    top: float
    size: float
    bold: bool


def tidied(pages: Sequence[list[Run]]) -> Iterator[list[Run]]:
    return (_rejoined(_in_order(runs)) for runs in _without_margins(pages))


def beside(one: Run, other: Run) -> bool:
    return other.left > one.right and min(one.top, other.top) > max(one.bottom, other.bottom)


def _without_margins(pages: Sequence[list[Run]]) -> Iterator[list[Run]]:
    """Drops page numbers, and a running header or footer after the first time."""
    marks = [dict(_margin(runs, page)) for page, runs in enumerate(pages)]
    counts = Counter(key for page in marks for keys in page.values() for key in keys)
    seen: set[tuple] = set()
    for runs, page in zip(pages, marks, strict=True):
        dropped = set()
        for run, keys in page.items():
            repeated = {key for key in keys if counts[key] >= max(min(len(pages), 3), 2)}
            if repeated & seen or repeated and run.text.isdigit():
                dropped.add(run)
            seen |= repeated
        yield [run for run in runs if run not in dropped and not _CONTENTS.search(run.text)]


def _margin(runs: list[Run], page: int) -> Iterator[tuple[Run, set[tuple]]]:
    """The first and last lines, with keys that are equal where only the page's number differs."""
    bands = _bands(runs)
    for band, inner in ((bands[0], bands[1]), (bands[-1], bands[-2])) if bands[1:] else ():
        apart = abs(band[0].bottom - inner[0].bottom) > 1.5 * band[0].size
        if len(band) > 3 or not apart:  # a table's row, or a paragraph's line
            continue
        for run in band:
            height, numbers = round(run.bottom), list(re.finditer(r"\d{1,6}", run.text[:200]))
            keys = {(height, run.text[: n.start()], int(n[0]) - page) for n in numbers}
            yield run, {(height, run.text), *(key for key in keys if _paged(run.text, key[1]))}


def _paged(text: str, before: str) -> bool:
    """Whether the number after `before` may be the page's, and not that of an invoice."""
    return not before or before.lower().endswith(("page ", "p. ", "- ", "| ")) or len(text) > 60


def _bands(runs: list[Run]) -> list[list[Run]]:
    """Runs that stand level with each other, from the top of the page."""
    bands: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: -run.bottom):
        if bands and bands[-1][0].bottom - run.bottom < 0.4 * run.size:
            bands[-1].append(run)
        else:
            bands.append([run])
    return [sorted(band, key=lambda run: run.left) for band in bands]


def _in_order(runs: list[Run]) -> list[Run]:
    """A spreadsheet may be drawn a column at a time, and is then sorted into rows."""
    bands, places = _bands(runs), {run: place for place, run in enumerate(runs)}
    scattered = [
        band
        for band in bands
        if len(band) > 2
        and 3 * sum(run.text.count(" ") > 2 for run in band) <= len(band)
        and any(abs(places[one] - places[other]) > 8 for one, other in pairwise(band))
    ]
    tabular = len(scattered) > 2 and 3 * len(scattered) > len(bands)
    return [run for band in bands for run in band] if tabular else runs


def _rejoined(runs: list[Run]) -> list[Run]:
    """Justified prose has wide gaps too, but they do not run down the page as a table's do."""
    joined = runs[:1]
    for place, (one, run) in enumerate(pairwise(runs)):
        if beside(one, run) and _is_loose(one, run, runs[max(place - 8, 0) : place + 10]):
            joined[-1] = joined[-1]._replace(text=f"{joined[-1].text} {run.text}", right=run.right)
        else:
            joined.append(run)
    return joined


def _is_loose(one: Run, run: Run, others: list[Run]) -> bool:
    if run.left - one.right > 3 * run.size:
        return False
    near = [each for each in others if 0.5 < abs(each.bottom - run.bottom) / run.size < 2.6]
    bridged = any(each.left < one.right and each.right > run.left for each in near)
    if bridged and re.search(r"[a-z)][.!?]$", one.text):
        return True
    gutter = any(
        beside(left, right) and left.right < run.left and right.left > one.right
        for left, right in pairwise(others)
        if abs(right.bottom - run.bottom) > run.size / 2
    )
    return not gutter and (bridged or one.text.isdigit() and not run.text[0].isdigit())
