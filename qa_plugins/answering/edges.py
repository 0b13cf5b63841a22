"""Where an answer may start and end.

Tokens are grouped into units that an answer takes whole or not at all: graphemes, words, numbers
with their signs, addresses and identifiers.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qa_plugins.answering.characters import code_points
from qa_plugins.answering.cleaning import Cleaned

_LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0370-\u052f\u1e00-\u1fff"  # cased scripts
_WORD = f"{_LETTER}0-9_"
_IS_WORD = np.zeros(0x110000, bool)
_IS_WORD[[m.start() for m in re.finditer(f"[{_WORD}]", "".join(map(chr, range(0x2000))))]] = True
_MONEY = "$\u00a2-\u00a5\u20a0-\u20c0"
_URL = '[^\\s<>"\u201c\u201d\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]'

# Each pattern starts only where a run of its characters does, so that time stays linear.
_NUMBER = re.compile(
    f"(?=[-+\u2212\u2013\u00b1.{_MONEY}\\d])"
    f"(?:(?<![\\w)\\]%\u00b0+\u2212\u2013-])[-+\u2212\u2013\u00b1])?"  # a sign, not a range
    f"(?:[{_MONEY}][-+\u2212]?)?(?:(?<![\\w.)\\]])\\.)?"
    "(?:(?<!\\d)\\d{1,3}(?: \\d{3}(?!\\d))+|\\d+)(?:[.,:/'\u2019\u066b\u066c\u2044]\\d+)*"
    "(?:[eE][-+\u2212]?\\d+)?[%\u2030\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u207b\u2150-\u215e]*"
)
_JOINED = re.compile(f"(?<![{_WORD}])[{_WORD}]++(?:(?:[-.+@/\\\\]|::|://|:\\\\)[{_WORD}]++)+")
_ADDRESS = re.compile(
    f"(?<![{_WORD}])(?:[A-Za-z]{{2,20}}://|www\\.|mailto:){_URL}+"
    f"|(?<![{_WORD}.+'-])[{_WORD}.+'-]++@[{_WORD}-]+(?:\\.[{_WORD}-]+)+"
    f"|(?<![^\\s(\"'`=])(?:(?:~|\\.\\.?)?/|[A-Z]:\\\\|--)[{_WORD}.][{_WORD}./\\\\-]*"  # paths
    "|(?<![\\w+])\\+\\d{1,3}(?:[ .\u2013-]?\\(?\\d{1,4}\\)?){2,6}(?!\\d)"  # telephone numbers
    "|\\(\\d{3}\\) ?\\d{3}[ \u2013-]\\d{4}"
)
_ADDRESS_HINTS = ("/", "@", "www.", "\\", "--", "+", ") ")
_JOINT = re.compile(f"([^{_WORD}]+)")
_UNSPACED_MARKS = re.compile("[\u0300-\U0010ffff]+")  # no earlier character extends a grapheme

_ITEM = r"[ \t]*(?:[-*+\u2022\u2013\u25aa\u25cf]|\(?\w{1,3}[.)])[ \t]"
_IS_ITEM = re.compile(_ITEM)
_GAP = re.compile(r"(?:\r\n|[\r\n](?<!\r\n))(?:[^\S\r\n]*+[\r\n](?<!\r\n))+\n?|[\f\u2029]")
# A heading, and a line such as "Author: Mara Lindqvist" that a sentence follows.
_OWN_LINE = re.compile(
    r"^#{1,6} .*|^\w[\w ]{0,30}: [^\n]{0,50}\w(?=\r?\n[A-Z]\S{0,30}(?: \S{1,30}){3})", re.M
)


class Units(NamedTuple):
    """Characters are those of the text as it was given."""

    of_token: np.ndarray  # each token's unit
    starts: np.ndarray
    ends: np.ndarray
    paragraphs: np.ndarray  # each unit's; a list is one, with the line that introduces it
    markers: np.ndarray  # whether each is a list item's number or bullet, which ends no answer

    @classmethod
    def of(cls, cleaned: Cleaned, starts: np.ndarray, ends: np.ndarray) -> "Units":
        """From the characters of each token in the cleaned text."""
        free = np.flatnonzero(~inside_units(cleaned.text))
        starts = cleaned.starts_in_original(free[free.searchsorted(starts, "right") - 1])
        ends = np.maximum.accumulate(cleaned.ends_in_original(free[free.searchsorted(ends)]))
        opens = np.ones(len(starts), bool)
        opens[1:] = starts[1:] >= ends[:-1]
        starts, ends = starts[opens], ends[np.roll(opens, -1)]
        breaks, markers = _paragraphs(cleaned.original) if cleaned.edits is not None else ([], [])
        columns = opens.cumsum() - 1, starts, ends, np.searchsorted(breaks, starts, "right")
        of_token, starts, ends, paragraphs = (each.astype(np.int32) for each in columns)
        return cls(
            of_token, starts, ends, paragraphs, np.searchsorted(markers, starts, "right") % 2 == 1
        )


def inside_units(text: str) -> np.ndarray:
    """For each of the len + 1 places between characters, whether an edge there cuts something."""
    inside = np.zeros(len(text) + 1, bool)
    word = _IS_WORD[code_points(text)]
    inside[1:-1] = word[1:] & word[:-1]
    for start, end in _wholes(text):
        inside[start + 1 : end] = True
    return inside


def _wholes(text: str) -> Iterator[tuple[int, int]]:
    yield from (match.span() for match in _NUMBER.finditer(text))
    for match in _JOINED.finditer(text):
        yield from _identifiers(match.group(), match.start())
    if any(hint in text for hint in _ADDRESS_HINTS):
        for match in _ADDRESS.finditer(text):
            yield match.start(), match.start() + len(_without_stops(match.group()))
    if not text.isascii():
        yield from _graphemes(text)


def _identifiers(chain: str, start: int) -> Iterator[tuple[int, int]]:
    """`INV-2024-7` and `setup.py` hold together. `19th-century` and `1854-1860` come apart."""
    parts = _JOINT.split(chain)
    coded = sum(not part.isalpha() for part in parts[::2])
    if coded >= 3:  # a date, a UUID, a serial number
        yield start, start + len(chain)
        return
    for left, joint, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if _holds(left, joint, right):
            yield start, start + len(left) + len(joint) + len(right)
        start += len(left) + len(joint)


def _holds(left: str, joint: str, right: str) -> bool:
    if joint == ".":  # unless a sentence ends, and the space is missing
        return not (right.istitle() and right.isalpha() and len(right) > 1)
    if joint not in "-/+":
        return True
    if left.isdigit() and right.isdigit():  # a range or a score, unless it looks like a code
        return (len(left), len(right)) in ((3, 4), (5, 4)) or right.startswith("0")
    words = [side.isalpha() and len(side) > 2 and not side.isupper() for side in (left, right)]
    return not (left + right).isalpha() and not any(words)


def _without_stops(address: str) -> str:
    """The sentence's own punctuation, and the bracket around an address, are not part of it."""
    address = address.rstrip(".,;:!?'*`\u2019")
    for opening, closing in ("()", "[]"):
        if opening not in address:
            address = address.partition(closing)[0]
        elif address.count(closing) > address.count(opening):
            address = address.rpartition(closing)[0]
    return address


def _graphemes(text: str) -> Iterator[tuple[int, int]]:
    import regex

    for run in _UNSPACED_MARKS.finditer(text):
        start = run.start() - (run.start() > 0 and text[run.start() - 1] != " ")
        clusters = regex.finditer(r"\X", text[start : run.end()])
        yield from ((start + m.start(), start + m.end()) for m in clusters if len(m.group()) > 1)


def _paragraphs(original: str) -> tuple[list[int], list[int]]:
    """Where paragraphs part, and the edges of the markers that carry a list over a gap."""
    breaks = [edge for line in _OWN_LINE.finditer(original) for edge in line.span()]
    markers: list[int] = []
    previous = 0
    for gap in _GAP.finditer(original):
        block = original[previous : gap.start()].rstrip()
        in_list = block.endswith(":") or any(map(_IS_ITEM.match, block.splitlines()))
        if in_list and (item := _IS_ITEM.match(original, gap.end())):
            markers += item.span()
        else:
            breaks.append(gap.end())
        previous = gap.end()
    return sorted(breaks), markers
