import random

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from qa_plugins.answering.windower import Windower
from qa_plugins.answering.words import WordSplitter
from qa_plugins.data.tokenizers import PieceTokenizer
from qa_plugins.datasets.examples import Example
from tests.answering.made_up import made_up_reader
from tests.strategies import texts


@pytest.fixture(scope="module", params=["words", "bert", "roberta"])
def splitter(request, sources):
    name = request.param
    return WordSplitter() if name == "words" else PieceTokenizer(str(getattr(sources, name)))


def units(splitter, context):
    ((window, *_),) = Windower(splitter).windows([Example("Q", (context,))])
    found = window.passage.text.units
    return list(zip(found.starts.tolist(), found.ends.tolist(), strict=True))


WHOLE = """-$4,200 | 1.368,50 | \u20ac2.4 | \u221212.5 | +3% | 6.02e-23 | 1 368 500
| 10:30 | 3/4 | .75 | 2024-01-05 | +44 20 7946 0958 | (555) 123-4567
| (555) 123\u20134567 | 555-1234 | jose.muller@example.com
| o'neil+news@mail.example.org | https://example.org/a_(b)?c=1&d=2#e | www.example.org/x
| /etc/hosts | C:\\Users\\bo | ~/.config/qa | --top-k | setup.py | snake_case | INV-2024-0042
| A320 | COVID-19 | v1.2.3 | 192.168.0.1 | 9f86d081884c7d659a2feaa0c55ad015
| 123e4567-e89b-abcd-a456-426614174000 | Bogota\u0301 | \u0e01\u0e47
| \U0001f469\u200d\U0001f469\u200d\U0001f467 | \U0001f1f3\U0001f1f4"""


@pytest.mark.parametrize("frame", ["It is {}.", "({}), then", "{}"])
def test_these_are_taken_whole(splitter, frame):
    for whole in map(str.strip, WHOLE.split("|")):
        context, start = frame.format(whole), frame.index("{")
        edges = {edge for unit in units(splitter, context) for edge in unit}
        assert not edges & set(range(start + 1, start + len(whole))), context
        assert start in edges or isinstance(splitter, WordSplitter), context


@pytest.mark.parametrize(
    ("context", "part"),
    [
        ("1854\u20131860", "1854"),
        ("1854\u20131860", "1860"),
        ("from 1854-1860", "1860"),
        ("a 19th-century house", "19th"),
        ("a riot.[note 2]", "riot"),
        ("See https://example.org/a.", "https://example.org/a"),
        ("[it](https://example.org/a), now", "https://example.org/a"),
        ("\u5317\u4eac\u662f2008\u5e74", "2008"),
    ],
)
def test_these_may_be_taken_out(sources, context, part):
    starts, ends = zip(*units(PieceTokenizer(str(sources.bert)), context), strict=True)
    assert context.index(part) in starts and context.index(part) + len(part) in ends


@given(context=texts)
def test_no_edge_splits_a_grapheme_or_a_number(splitter, context):
    edges = {edge for unit in units(splitter, context) for edge in unit}
    # A mark on white space, or on a character that cleaning removes, is nobody's.
    for match in regex.finditer(r"(?=[\p{L}\p{N}\p{So}])\X|[0-9]+(?:[.,][0-9]+)+", context):
        assert not edges & set(range(match.start() + 1, match.end()))


@given(context=texts, seed=st.integers(0, 9), window=st.integers(3, 30))
def test_candidates_are_the_text_as_given_and_never_overlap(splitter, context, seed, window):
    generator = random.Random(seed)
    reader = made_up_reader(
        lambda _: (generator.gauss(0, 2), generator.gauss(0, 2)),
        splitter=splitter,
        window=window,
        stride=window // 2,
    )
    found = reader.answer("Q", context, top_k=6, no_answer_threshold=1)
    assert all(
        context[c.start : c.end] == c.answer == c.answer.strip() != "" for c in found.candidates
    )
    spans = sorted((each.start, each.end) for each in found.candidates)
    assert all(a[1] <= b[0] for a, b in zip(spans, spans[1:], strict=False))
    chances = [each.probability for each in found.candidates]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) + found.no_answer_probability <= 1.0001


def pointing(first, last):
    return made_up_reader(lambda word: (5.0 * (word == first), 5.0 * (word == last)))


@pytest.mark.parametrize(
    ("context", "first", "last", "crosses"),
    [
        ("Author: Mara Lindqvist\n\nPeter Olsen wrote the foreword.", "Mara", "Olsen", False),
        ("Author: Mara Lindqvist\r\n \r\nPeter Olsen wrote.", "Mara", "Olsen", False),
        ("Author: Mara Lindqvist\nPeter Olsen wrote the foreword.", "Mara", "Olsen", False),
        ("# Mara Lindqvist\nPeter Olsen", "Mara", "Olsen", False),
        ("It is by Mara\r\nLindqvist, who lives here.", "Mara", "Lindqvist", True),
        ("Plans:\n- Basic\n- Team\n\nAll are billed.", "Basic", "Team", True),
        ("Plans:\n\n1. Basic\n\n2. Team\n\nAll are billed.", "Basic", "Team", True),
        ("Plans:\n- Basic\n- Team\n\nAll are billed.", "Basic", "billed", False),
        ("1. Basic plan\n\n2) Team plan", "Basic", "2", False),
    ],
)
def test_a_short_answer_stays_in_its_paragraph_or_list(context, first, last, crosses):
    answer = pointing(first, last).answer("Q", context).answer
    assert answer and (first in answer and last in answer) == crosses
