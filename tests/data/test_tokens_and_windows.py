from unittest import mock

import pytest
import spacy
from allennlp.data.tokenizers import WhitespaceTokenizer
from hypothesis import given
from hypothesis import strategies as st

from qa_plugins import InputError
from qa_plugins.answering.characters import encodable
from qa_plugins.answering.targets import place_targets
from qa_plugins.answering.windower import Windower
from qa_plugins.answering.windows import NO_ANSWER, NO_TARGET
from qa_plugins.answering.words import WordSplitter
from qa_plugins.data import splits
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.data.tokenizers import PieceTokenizer, WordTokenizer
from qa_plugins.datasets import alignment
from qa_plugins.datasets.examples import BadRow, Example, Gold
from qa_plugins.datasets.reading import read_examples
from tests.helpers import SAMPLE
from tests.strategies import texts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Ada didn't go.", ["Ada", "did", "n't", "go", "."]),
        ("a riot.[note 2]", ["a", "riot", ".", "[", "note", "2", "]"]),
        ("1854\u20131860", ["1854", "\u2013", "1860"]),
        ("北京是capital。", ["北", "京", "是", "capital", "。"]),
        ("cafe\u0301\u00a0U.S.\r\n", ["cafe\u0301", "U.S."]),
        ("", []),
    ],
)
def test_words(text, words):
    assert [token.text for token in WordTokenizer().tokenize(text)] == words


def test_plain_words_are_split_as_spacy_splits_them():
    stock = spacy.blank("en").tokenizer
    stems = {rule.rstrip(",.;:?") for rule in stock.rules} | {"tree", "Tree", "NASA", "McX", "km"}
    stems = sorted(stem for stem in stems if stem.isascii() and stem.isalpha())
    for chunk in (stem + stop for stem in stems for stop in ("", *",.;:?")):
        assert WordTokenizer().split(chunk).words == [token.text for token in stock(chunk)]


@given(texts)
def test_word_offsets_are_exact(source):
    tokens = WordTokenizer().tokenize(source)
    assert all(encodable(source[t.idx : t.idx_end]) == t.text == t.text.strip() for t in tokens)
    assert all(a.idx_end <= b.idx for a, b in zip(tokens, tokens[1:], strict=False))
    assert sum(len(t.text) for t in tokens) >= sum(character.isalnum() for character in source)


@pytest.fixture(scope="module", params=["bert", "roberta"])
def pieces(request, sources):
    return PieceTokenizer(str(getattr(sources, request.param)))


@given(source=texts)
def test_piece_edges_are_never_space(pieces, source):
    ((window, *_),) = Windower(pieces).windows([Example("Q", (source,))])
    _, starts, ends, *_ = window.passage.text.units
    assert not any(source[start].isspace() for start in starts)
    assert not any(source[end - 1].isspace() for end in ends)
    assert (starts < ends).all() and (ends[:-1] <= starts[1:]).all()


def test_a_long_text_has_the_same_pieces_in_blocks(pieces):
    source = "The tides are 31 metres tall. " * 2000
    whole = pieces._pieces.tokenizer.encode(source, add_special_tokens=False)
    text = pieces.split(source)
    assert text.piece_ids.tolist() == whole.ids
    assert text.offsets.ends[-2] > len(source) - 4


def test_special_tokens_in_a_text_are_only_text(pieces):
    special = set(pieces._pieces.lay_out([], [])[0])
    assert not special & set(pieces.split("a [SEP] b </s> <s> [CLS]").piece_ids.tolist())


def labelled(context, *golds, **options):
    repairs = alignment.Repairs()
    (windows,) = SquadReader(**options).windower.windows([Example("Q", (context,), golds, id="q")])
    place_targets(windows, repairs)
    return windows, repairs.questions


@given(texts, st.integers(1, 9), st.data())
def test_windows_cover_every_token_and_every_short_span(source, length, data):
    stride = data.draw(st.integers(1, length))
    windows, _ = labelled(source, window=length, stride=stride)
    count, overlap = len(windows[0].passage.text), length - stride
    assert all(len(each.passage) == min(length, count) + 1 for each in windows)
    for first in range(count):
        stop = min(first + overlap + 1, count)
        assert any(w.passage.start <= first and stop <= w.passage.stop for w in windows)


@pytest.mark.parametrize(
    ("context", "gold", "found", "repairs"),
    [
        ("Oslo hosts Bo", Gold("Oslo", 0), "Oslo", []),
        ("Oslo hosts Bo", Gold("Bo", 11), "Bo", []),
        ("a riot.[note 2]", Gold("riot", 2), "riot", []),
        ("the Japanese fleet", Gold("Japan", 4), "Japanese", [alignment.WIDENED]),
        ("Hi.\r\nBo ran.", Gold("Bo", 4), "Bo", [alignment.MOVED]),
    ],
)
def test_targets(context, gold, found, repairs):
    (window,), noted = labelled(context, gold)
    start, end = window.characters(*window.target)
    assert (context[start:end], list(noted)) == (found, repairs)


def test_an_absent_answer_is_named_and_never_relabelled():
    (window,), noted = labelled("Bo ran.", Gold("Al", 0))
    assert (window.target, noted) == (NO_TARGET, {alignment.ABSENT: ["q"]})


def test_no_negative_window_holds_the_answer_or_part_of_it():
    context = "a b c d new york e f g h i j New York k l m n"
    windows, _ = labelled(context, Gold("new york", 8), window=4, stride=1)
    for window in windows:
        words = " ".join(window.passage.real_words)
        if "new york" in words:
            assert context[slice(*window.characters(*window.target))] == "new york"
        elif "New York" in words or "new" in words or "york" in words:
            assert window.target == NO_TARGET
        else:
            assert window.target == NO_ANSWER


def test_impossible_settings_are_refused_by_name():
    with pytest.raises(InputError, match="stride"):
        SquadReader(stride=0)
    (row,) = SquadReader(window=3, stride=2).windower.windows([Example("a b c d", ("x",))])
    assert isinstance(row, BadRow) and "too long" in row.reason


def test_question_cap_and_a_stock_tokenizer():
    reader = SquadReader(WhitespaceTokenizer(), question_cap=2)
    instance = reader.text_to_instance("Who won it?", " Al lost.  Bo won.", [Gold("Bo", 11)])
    assert [token.text for token in instance["question"]] == ["Who", "won"]
    assert instance["passage"][0].text == "@@UNKNOWN@@"
    assert instance["span"].tensor.tolist() == [3, 3]


@given(st.lists(texts, max_size=6))
def test_remembered_words_are_the_tokenizers_and_are_split_only_once(sources):
    expected = {source: WordTokenizer().split(source).words for source in sources}
    with mock.patch.multiple(splits, _CACHED_FROM_CHARACTERS=0, _TEXTS_TOGETHER=4):
        assert splits.remembered_words(sources) == expected
        with mock.patch.object(WordSplitter, "split", side_effect=AssertionError):
            assert splits.remembered_words(sources) == expected


def test_remembered_words_give_the_same_windows():
    def described():
        questions = SquadReader().labelled_windows(read_examples(str(SAMPLE)), "sample")
        return [(w.question.words, w.passage.words, w.target) for (w,) in questions]

    plain = described()
    with mock.patch.object(splits, "_CACHED_FROM_CHARACTERS", 0):
        assert described() == plain
        with mock.patch.object(WordSplitter, "split", side_effect=AssertionError):
            assert described() == plain
