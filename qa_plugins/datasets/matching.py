"""Finds a label's text in a passage."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

# Words of these scripts, or their particles, follow each other with no space between.
_UNSPACED = (  # compiled when first needed, which takes milliseconds
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc"
    "\U00020000-\U0003ffff]"
)
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
_LINE_END_HYPHEN = r"(?:-[ \t]*[\r\n]\s*)?"


def cuts_word(context: str, start: int, end: int) -> bool:
    """Whether either edge lies inside a word or a number."""
    for edge in (start, end):
        pair = context[max(edge - 1, 0) : edge + 1]
        if len(pair) == 2 and (pair.isascii() or not re.search(_UNSPACED, pair)):
            letters = all(unicodedata.category(each)[0] in "LM" for each in pair)
            if letters or _INSIDE_NUMBER.match(context, edge):
                return True
    return False


def is_whole_at(text: str, context: str, start: int) -> bool:
    return context.startswith(text, start) and not cuts_word(context, start, start + len(text))


def as_written(text: str, context: str) -> Iterator[tuple[int, int]]:
    """Only spacing may differ."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    return (match.span() for match in re.finditer(pattern, context))


def in_any_form(text: str, context: str) -> Iterator[tuple[int, int]]:
    """Case, Unicode form, the style of quotes and dashes, and hyphenation may differ too."""
    words = "".join(map(_folded, text)).split()
    if not words:
        return
    pattern = r"\s+".join(_LINE_END_HYPHEN.join(map(re.escape, word)) for word in words)
    pieces = list(map(_folded, context))
    matches = list(re.finditer(pattern, "".join(pieces)))
    edges = list(accumulate(map(len, pieces), initial=0)) if matches else []
    for match in matches:
        start, end = bisect_right(edges, match.start()) - 1, bisect_left(edges, match.end())
        if (edges[start], edges[end]) == match.span():  # not part of a character
            yield start, end


@lru_cache(maxsize=2**16)
def _folded(character: str) -> str:
    if unicodedata.category(character) == "Cf":  # invisible, as a soft hyphen is
        return ""
    form = "NFD" if unicodedata.category(character) == "No" else "NFKD"  # 10\u00b2 is not 102
    return unicodedata.normalize(form, character).casefold().translate(_PLAIN)  # type: ignore[arg-type]
