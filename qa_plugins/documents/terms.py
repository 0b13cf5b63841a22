"""The words that are searched for. A change here is a new index format."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from string import ascii_letters, ascii_lowercase

import tantivy

_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_INVISIBLE = re.compile("[\u00ad\u2060\ufeff\ufffe]")
_HUMPS = re.compile(r"[A-Z](?<=[a-z][A-Z])[A-Za-z0-9]*")
_PART = re.compile("[A-Z]+(?![a-z])|[A-Z][a-z]+")
_CLITIC = re.compile(r"(?:n['\u2019]t|['\u2019](?:s|re|ve|ll|d|m))\b")
_COMMON = """a about am an and any are as at be been being but by ca can could did do does for from
had has have he her hers him his how i if in into is it its many me much my of on or our please she
should so tell than that the their them then there these they this those to us was we were what
whats when where which who whom whose why will with wo would you your"""
_STOP_WORDS = frozenset(_COMMON.split())
_MOST_TERMS = 64


@cache
def analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    return (
        builder.filter(tantivy.Filter.remove_long(130))
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )


def searchable(text: str) -> str:
    """In one Unicode form, and with more words: `maxSize` is also `max` and `Size`.

    In a script without spaces, each character is a word.
    """
    text = _HUMPS.sub(_with_parts, text)
    if text.isascii():
        return text
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)))


def _with_parts(humps: re.Match[str]) -> str:
    before = humps.string[max(humps.start() - 20, 0) : humps.start()]
    first = before[len(before.rstrip(ascii_letters)) :]
    return " ".join([humps[0], first, *_PART.findall(humps[0])])


def terms(text: str) -> list[str]:
    return analyzer().analyze(searchable(text))


def question_terms(question: str, count: Callable[[str], int] | None = None) -> list[str]:
    """In order, without the words that any question has. `US` and `IT` are not among those.

    Given a way to `count` the passages that hold a term, it mends slips of one letter.
    """
    question = question.encode(errors="replace").decode()
    words, shouted = re.findall(r"[^\s,?!]+", _CLITIC.sub("", question)), question.isupper()
    kept = [
        _respelt(word, count) if count else word
        for word in words[: 2 * _MOST_TERMS]
        if word.lower().rstrip(".") not in _STOP_WORDS
        or (len(word) > 1 and word.isupper() and not shouted)
    ]
    return (terms(" ".join(kept)) or terms(question))[:_MOST_TERMS]


def _respelt(word: str, count: Callable[[str], int]) -> str:
    """Short words are left alone, since so many are one letter from another."""
    if not re.fullmatch("[A-Za-z]{6,20}", word) or any(map(count, terms(word))):
        return word
    edits = []
    for left, right in ((word[:cut], word[cut:]) for cut in range(1, len(word) + 1)):
        edits += [left + right[1:], left + right[1:2] + right[:1] + right[2:]]
        edits += [left + letter + rest for letter in ascii_lowercase for rest in (right, right[1:])]
    spellings = dict(zip(terms(" ".join(edits).lower()), edits, strict=True))
    best = max(spellings, key=count)
    return spellings[best].lower() if count(best) else word


def name_words(name: str) -> str:
    """A file's name and its folder's say what it is about, often when its text does not."""
    path = PurePath(name.removesuffix(".gz"))
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", f"{path.parent.name} {path.stem}")
