"""Splits text into words, with exact character offsets."""

import re
import sys
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from qa_plugins.answering.characters import SPACE, code_points, encodable, is_space
from qa_plugins.answering.text import Memo, Offsets, Text

# Characters that are tokens by themselves: brackets and dashes, so that `riot.[2]` and
# `1854\u20131860` come apart, and the scripts that put no spaces between words.
_ALONE = (
    r"\[\]()\"\u201c\u201d\u2013\u2014"
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u2fdf\u3001-\u30ff\u3400-\u9fff"
    r"\uf900-\ufaff\uff01-\uff0f\uff1a-\uff20\uff5b-\uff9f\U00020000-\U0003ffff"
)
_MARKS = r"\u0300-\u036f\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u3099\u309a\ufe00-\ufe0f"
# spaCy's time is quadratic in the length of an unbroken run, hence the bound.
_CHUNK = re.compile(f"[^{SPACE}{_ALONE}]{{1,100}}|[{_ALONE}][{_MARKS}]{{0,8}}")
_STANDS_ALONE = re.compile(f"[{_ALONE}]")
# Most chunks are a word and perhaps a stop, which spaCy parts in only one way.
_PLAIN = re.compile("([A-Za-z]+)((?<=[a-z])[,.;:?])?")


@cache
def _spacy_tokenizer() -> Any:
    from spacy.lang.en import English
    from spacy.tokenizer import Tokenizer as SpacyTokenizer
    from spacy.util import compile_infix_regex, compile_prefix_regex, compile_suffix_regex
    from spacy.vocab import Vocab

    rules = English.Defaults
    # A bare vocabulary skips the lexical attributes, which cost more than the splitting does.
    return SpacyTokenizer(
        Vocab(),
        rules={
            word: [{65: part[65]} for part in parts]  # 65 is ORTH
            for word, parts in rules.tokenizer_exceptions.items()
        },
        prefix_search=compile_prefix_regex(rules.prefixes or ()).search,
        suffix_search=compile_suffix_regex(rules.suffixes or ()).search,
        infix_finditer=compile_infix_regex(rules.infixes or ()).finditer,
        url_match=rules.url_match,
    )


def _split_chunk(chunk: str) -> tuple[str, ...]:
    tokenizer = _spacy_tokenizer()
    if _STANDS_ALONE.match(chunk):
        return (sys.intern(chunk),)
    if plain := _PLAIN.fullmatch(chunk):
        parts = tuple(map(sys.intern, filter(None, plain.groups())))
        if chunk not in tokenizer.rules and parts[0] not in tokenizer.rules:
            return parts
    if len(tokenizer.vocab.strings) > 500_000:  # spaCy keeps every string that it has seen
        _spacy_tokenizer.cache_clear()
    return tuple(sys.intern(token.text) for token in tokenizer(chunk))


_CHUNKS = Memo(_split_chunk)


def word_offsets(text: Text) -> Offsets:
    # The words are the text's non-space characters, in order and with none left out.
    filled = np.flatnonzero(~is_space(code_points(text.source)))
    lengths = np.fromiter(map(len, text.words), np.int64, len(text))
    stops = lengths.cumsum()
    return Offsets(filled[stops - lengths].astype(np.int32), filled[stops - 1].astype(np.int32) + 1)


class WordSplitter:
    """spaCy's English rules, which need no pipeline, run once for each distinct chunk of text."""

    def room(self, question_length: int) -> int:
        return sys.maxsize

    def split(self, source: str) -> Text:
        chunks = _CHUNK.findall(encodable(source))
        return Text(
            source, list(chain.from_iterable(map(_CHUNKS.__getitem__, chunks))), word_offsets
        )
