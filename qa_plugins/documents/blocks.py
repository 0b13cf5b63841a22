"""What every format is read into: headings and paragraphs of plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

ITEM = r"(?:[-*+\u2022\u2013\u25aa\u25cf\u25e6\uf0b7]|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,4})[.)])"
LONGEST_HEADING = 200
_LONGEST_LABEL = 80  # a first row with a longer cell is not a header
_NUMBER = re.compile(r"[-+(]?[$\u20ac\u00a3]?\d[\d,./ ]*[%)]?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_HEADING = re.compile(
    r"(?:(\d{1,2}(?:\.\d{1,2})*)\.? +[A-Z][a-z]*(?: [^\s\d:]{1,30}){0,5}"
    r"|(?:[A-Z]\. )?[A-Z]{2}[A-Z &'-]{2,60})(?<![.,;:])"
)
_PUNCTUATION = bytes.maketrans(b"\"'()[],.;:!?", b" " * 12)
_PREFIXES = (b"self", b"non", b"well", b"third", b"cross")
_WORDS_SAMPLED = 500_000  # characters


class Block(NamedTuple):
    text: str  # empty for a page that is only a picture
    page: int | None = None
    level: float | None = None  # of a heading: it holds those of a higher number
    continues: bool = False  # the paragraph before, in another column or on another page
    link: bool = False  # a link's words with its target, which is no part of the prose
    row: bool = False  # of a table, with its header, so that it stands alone


def numbered_level(text: str) -> int | None:
    """The level of a line that is a heading by its form: `2.1 Notice`, or `NOTICE PERIOD`."""
    match = _HEADING.fullmatch(text)
    return match and 7 + (match[1] or "").count(".")


def has_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a table's first row names its columns, where nothing marks it."""
    labels = list(filter(None, rows[0])) if len(rows) > 1 else []
    if len(labels) < 2 or labels[0].endswith(":") or max(map(len, labels)) > _LONGEST_LABEL:
        return False
    if any(_NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in labels):
        return False
    # Two columns are often names and their values, unless figures stand under a word.
    figures = [bool(re.search(r"\d", "".join(row[1:]))) for row in rows]
    return len(rows[0]) > 2 or all(figures[1:]) and not figures[0]


def row_block(cells: Sequence[str], header: Sequence[str] = (), page: int | None = None) -> Block:
    """`City: Oslo; Staff: 12.` Without a header, two cells are a name and its value."""
    names = [*header, *[""] * len(cells)]
    parts = [
        f"{name.rstrip(':')}: {cell}" if name and name != cell else cell
        for name, cell in zip(names, cells, strict=False)
        if cell
    ]
    pairs = zip(parts, ["", *parts], strict=False)  # a merged cell comes several times
    parts = [part for part, before in pairs if part != before or _NUMBER.fullmatch(part)]
    if len(parts) == 2 and not header and len(parts[0]) <= _LONGEST_LABEL:
        return Block(f"{parts[0].rstrip(':')}: {parts[1]}", page)
    return Block("; ".join(parts), page, row=len(header) > 2 and len(parts) > 1)


def table_rows(rows: Iterable[Sequence[str]], header_rows: int = 0) -> Iterator[Block]:
    """Each row as a line that stands alone. A merged cell is given in each place that it covers.

    `header_rows` counts those that the file marks as such.
    """
    rows = [row for row in rows if any(row)]
    titles = list(takewhile(lambda row: len(set(row)) == 1, rows))  # each runs across the top
    yield from (Block(row[0]) for row in titles)
    rows = rows[len(titles) :]
    header_rows -= len(titles)
    if header_rows <= 0:
        header_rows = int(has_header(rows))
    if header_rows >= len(rows):
        header_rows = int(len(rows) > 1)
    top = rows[:header_rows]
    header = [
        " ".join(dict.fromkeys(row[column] for row in top if row[column:] and row[column]))
        for column in range(max(map(len, top), default=0))
    ]
    header = [name[: 2 * _LONGEST_LABEL] for name in header]
    yield from (row_block(row, header) for row in rows[header_rows:])


class Spelling:
    """Tells "mea-sured" from "well-known" at a line's end, by the document's other words."""

    def __init__(self, text: str) -> None:
        self._text = text[:_WORDS_SAMPLED]

    @cached_property
    def _words(self) -> set[bytes]:
        """The first half of a broken word is not among them."""
        text = self._text.replace("\ufffe", "_").replace("-\n", "_").lower()
        return set(text.encode(errors="replace").translate(_PUNCTUATION).split())

    def joint(self, left: str, right: str) -> str:
        """What stands between the halves: a hyphen, or nothing."""
        if not (left[-1:].isalpha() and right[:1].isalpha()):
            return "-"
        if left[-1].islower() != right[0].islower():
            return "-"
        one, other, words = left.lower().encode(), right.lower().encode(), self._words
        if one + other in words:
            return ""
        compound = one + b"-" + other in words or one in _PREFIXES
        two_words = min(len(left), len(right)) > 2 and one in words and other in words
        return "-" if compound or two_words else ""
