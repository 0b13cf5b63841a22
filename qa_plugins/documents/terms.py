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
_CASES = bytes.maketrans(ascii_letters.encode(), b"a" * 26 + b"A" * 26)
_PART = re.compile("[A-Z]+(?![a-z])|[A-Z][a-z]+")
_CLITIC = re.compile(r"\b\w{1,6}n['\u2019]t\b|['\u2019](?:s|re|ve|ll|d|m)\b")
_COMMON = """a about am an and any are as at be been being but by can could did do does for from
had has have he her hers him his how i if in into is it its many me much my of on or our please she
should so tell than that the their them then there these they this those to us was we were what
whats when where which who whom whose why with would you your"""
# Taken out before case is, so that `US` and `IT` stay
_STOP_WORDS = [form for word in _COMMON.split() for form in (word, word.title())]
_LONG_WORD = re.compile(r"\b[A-Za-z]{6,20}\b")  # shorter ones are too often a letter from another
_LONGEST = 600  # characters of a question


@cache
def analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    return (
        builder.filter(tantivy.Filter.remove_long(130))
        .filter(tantivy.Filter.custom_stopword(_STOP_WORDS))
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )


def searchable(text: str) -> str:
    """In one Unicode form, and with more words: `maxSize` is also `max` and `Size`.

    In a script without spaces, each character is a word.
    """
    if b"aA" in text.encode(errors="replace").translate(_CASES):  # far quicker than the pattern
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
    """Given a way to `count` the passages that hold a term, it mends slips of one letter."""
    question = question.encode(errors="replace").decode()
    question = _CLITIC.sub("", question.lower() if question.isupper() else question)[:_LONGEST]
    if count:
        question = _LONG_WORD.sub(lambda word: _respelt(word[0], count), question)
    return terms(question)


def _respelt(word: str, count: Callable[[str], int]) -> str:
    if not terms(word) or any(map(count, terms(word))):
        return word
    edits = []
    for left, right in ((word[:cut], word[cut:]) for cut in range(1, len(word) + 1)):
        edits += [left + right[1:], left + right[1:2] + right[:1] + right[2:]]
        edits += [left + letter + rest for letter in ascii_lowercase for rest in (right, right[1:])]
    spellings = {term: edit for edit in map(str.lower, edits) for term in analyzer().analyze(edit)}
    best = max(spellings, key=count)
    return spellings[best] if count(best) else word


def name_words(name: str) -> str:
    """A file's name and its folder's say what it is about, often when its text does not."""
    path = PurePath(name.removesuffix(".gz"))
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", f"{path.parent.name} {path.stem}")
