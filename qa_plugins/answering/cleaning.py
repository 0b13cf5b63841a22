"""The text that a model sees, and the way back to the text as it was given.

Readers were trained on tidy prose. Ligatures, soft hyphens, words broken at a line's end and runs
of white space make them abstain, confidently.
"""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

_INVISIBLE = "\u00ad\u2060\ufeff\ufffe\u200e\u200f\u202a-\u202e\u2066-\u2069"
_BLANK = r"\s\x00-\x08\x0e-\x1b\x7f\u200b"
_BREAK = r"[ \t]{0,8}(?:\r\n?|\n)[ \t]{0,80}"
_LOWER = "a-z\u00df-\u00f6\u00f8-\u024f\u03ac-\u03ce\u0430-\u045f\ufb00-\ufb06"
# Ligatures, full-width and mathematical letters. All of NFKC would also make 10\u00b2 into 102.
_STYLED = "\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff"
_COMBINING = "\u0300-\u036f\u3099\u309a\u1161-\u11c2"  # accents, kana's voicing, Hangul's parts
_UNTIDY = re.compile(
    f"(?P<hyphen>[-\u2010](?<=\\w.){_BREAK}(?=\\w))"
    f"|(?P<invisible>[{_INVISIBLE}]+(?:(?<=[\u00ad\ufffe]){_BREAK})?)"
    f"|(?P<blank>(?:(?! [^{_BLANK}])|^)[{_BLANK}]+)"  # all but a single space
    f"|(?P<styled>[{_STYLED}])"
    f"|(?P<composed>[^{_BLANK}{_COMBINING}][{_COMBINING}]{{1,8}})"
)
_SUSPECT = re.compile(f"[^\\S ]|[\\x00-\\x1f\\x7f\u200b{_INVISIBLE}{_STYLED}{_COMBINING}]")
_BROKEN_WORD = re.compile(f"[{_LOWER}][-\u2010]\\s+[{_LOWER}]")


class Cleaned(NamedTuple):
    """`text` is `original` with a few stretches replaced."""

    text: str
    original: str
    # (4, replacements): where each starts and ends in `text`, and then in `original`
    edits: np.ndarray | None = None

    def starts_in_original(self, starts: np.ndarray) -> np.ndarray:
        if self.edits is None:
            return starts
        edit = self.edits[:, self.edits[0].searchsorted(starts, "right") - 1]
        return np.where(starts < edit[1], edit[2], edit[3] + starts - edit[1])

    def ends_in_original(self, ends: np.ndarray) -> np.ndarray:
        if self.edits is None:
            return ends
        edit = self.edits[:, np.maximum(self.edits[0].searchsorted(ends, "left") - 1, 0)]
        return edit[3] + np.maximum(ends - edit[1], 0)


def clean(original: str) -> Cleaned:
    tidy = not (original.startswith(" ") or original.endswith(" ") or "  " in original)
    if tidy and (original.isascii() and original.isprintable() or not _SUSPECT.search(original)):
        return Cleaned(original, original)
    parts, edits, done, length = [], [(0, 0, 0, 0)], 0, 0
    for match in _UNTIDY.finditer(original):
        start, end = match.span()
        replacement = _replacement(match)
        length += start - done
        parts += [original[done:start], replacement]
        if end - start != 1 or len(replacement) != 1:
            edits.append((length, length + len(replacement), start, end))
        done, length = end, length + len(replacement)
    text = "".join([*parts, original[done:]]).rstrip(" ")
    return Cleaned(text, original, np.array(edits, np.int32).T)


def _replacement(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "hyphen":  # "mea-\nsured" is one word, but "COVID-\n19" keeps its hyphen
            broken = _BROKEN_WORD.match(match.string, match.start() - 1)
            return "" if broken else match.group()[0]
        case "invisible":
            return ""
        case "styled":
            return unicodedata.normalize("NFKC", match.group())
        case "composed":
            return unicodedata.normalize("NFC", match.group())
    return " " if match.start() else ""
