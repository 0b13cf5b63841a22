import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_plugins
from qa_plugins.answering.spans import AnswerLength
from qa_plugins.data.batching import to_tensors
from tests.answering.made_up import made_up_reader
from tests.helpers import allennlp, build, write_rows

FACT = "The footbridge opened in 1931 ."
FILLER = [f"w{number}" for number in range(60)]
COUNTRIES = (
    "Austria, Belgium, Croatia, Cyprus, Estonia, Finland, France, Germany, Greece, Ireland, Italy, "
    "Latvia, Lithuania, Luxembourg, Malta, the Netherlands, Portugal, Slovakia and Slovenia"
)


def scoring(**words):
    return lambda word: words.get(word, words.get(f"_{word}", (-20, -20)))


@given(st.integers(1, 30), st.integers(1, 5), st.integers(1, 6), st.integers(0, 99))
def test_decoding_equals_brute_force(count, cap, top_k, seed):
    generator = random.Random(seed)
    scores = {word: (generator.gauss(0, 2), generator.gauss(0, 2)) for word in FILLER[:count]}
    spans = {
        " ".join(FILLER[first : last + 1]): scores[FILLER[first]][0] + scores[FILLER[last]][1]
        for first in range(count)
        for last in range(first, min(first + cap, count))
    }
    total, expected = sum(map(math.exp, spans.values())), {}
    for text in sorted(spans, key=spans.get, reverse=True):
        if len(expected) < top_k and set(text.split()).isdisjoint(" ".join(expected).split()):
            expected[text] = math.exp(spans[text]) / total
    reader = made_up_reader(scores.get, AnswerLength(cap, strict=True))
    (found,) = reader.nbest([{"question": "Q", "context": " ".join(scores)}], top_k)
    assert {found.text(place): share for place, share in found.entries} == pytest.approx(
        expected, rel=1e-3
    )
    assert found.score == pytest.approx(max(spans.values()), abs=1e-4)


@given(st.integers(0, 60), st.integers(24, 40), st.integers(3, 6))
def test_confidence_does_not_depend_on_where_windows_fall(place, window, stride):
    reader = made_up_reader(scoring(_1931=(2, 2), opened=(0, -20)), window=window, stride=stride)
    question, context = "The footbridge opened?", " ".join([*FILLER[:place], FACT, *FILLER[place:]])
    found, alone = reader.answer(question, context), reader.answer(question, FACT)
    assert found.answer == "1931"
    assert found.confidence == pytest.approx(alone.confidence, abs=1e-4)


@given(st.integers(2, 6), st.sampled_from([None, " ", "\n\n"]))
def test_confidence_does_not_depend_on_copies(copies, joint):
    reader = made_up_reader(scoring(_1931=(2, 2)))
    found = reader.answer("When?", joint.join([FACT] * copies) if joint else [FACT] * copies)
    assert (found.answer, found.start) == ("1931", FACT.index("1931"))
    assert found.confidence == pytest.approx(reader.answer("When?", FACT).confidence, abs=1e-4)


@given(st.lists(st.sampled_from(["In 1931 .", "opened 1931", "It opened by 1931 , or so"])))
def test_passages_that_agree_never_lower_confidence(others):
    reader = made_up_reader(scoring(_1931=(2, 2), by=(1.5, -20), so=(-20, 1)))
    question = "When was the old footbridge at Eskdale opened?"
    found = reader.answer(question, [*others, FACT])
    assert found.answer == "1931"
    assert found.confidence >= reader.answer(question, FACT).confidence - 1e-6


def test_passages_that_agree_outvote_a_slightly_better_one_and_make_one_candidate():
    reader = made_up_reader(scoring(Bo=(2, 2), Al=(2.2, 2.2)))
    found = reader.answer("Who?", ["Al won", "Bo won", "then Bo", "and Bo did"], top_k=2)
    assert [each.answer for each in found.candidates] == ["Bo", "Al"]
    assert found.confidence < reader.answer("Who?", "Bo won").confidence


def test_rivals_are_other_answers_and_not_other_cuts_of_the_first():
    reader = made_up_reader(scoring(_15=(4, 4), _25=(1, 1), days=(-20, 3.5), get=(3, -20)))
    found = reader.answer("How many?", ["UK staff get 25 days.", "US staff get 15 days."], top_k=3)
    assert [("15" in c.answer, "25" in c.answer) for c in found.candidates] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def test_a_window_with_all_of_a_short_question_is_under_no_suspicion():
    reader = made_up_reader(scoring(Bo=(0.5, 0.5)), window=20, stride=10)
    found = reader.answer("Who won?", "Rain fell. " * 2000 + "Bo won.")
    assert found.confidence == pytest.approx(reader.answer("Who won?", "Bo won.").confidence)
    assert found.answer == "Bo"


def test_punctuation_is_no_rival():
    found = made_up_reader(scoring(Bo=(2, 2))).answer("Who?", "( Bo ) .", top_k=5)
    assert [each.answer for each in found.candidates] == ["Bo"]


def test_a_clear_answer_may_be_long_unless_the_cap_is_strict():
    marks, context = scoring(w3=(5, -5), w20=(-5, 1), w55=(-5, 5)), " ".join(FILLER)
    assert made_up_reader(marks).answer("Q", context).answer.split() == FILLER[3:56]
    strict = made_up_reader(marks, AnswerLength(30, strict=True))
    assert strict.answer("Q", context).answer.split() == FILLER[3:21]


def test_two_rivals_far_apart_do_not_make_one_long_answer():
    reader = made_up_reader(scoring(w3=(5, 4.5), w55=(4.6, 5)))
    assert reader.answer("Q", " ".join(FILLER)).answer == "w55"


def test_a_list_is_finished_where_the_model_stopped_reading_it():
    unread = dict.fromkeys(FILLER[15:], (-1e38, -1e38))
    reader = made_up_reader(scoring(w1=(5, -5), w14=(-5, 2), **unread))
    context = " ".join(FILLER[:40]) + " . " + " ".join(FILLER[40:])
    assert reader.answer("Q", context).answer.split() == FILLER[1:40]


@pytest.mark.parametrize(
    ("question", "frame", "answer"),
    [
        ("What is the checksum?", "The checksum is {}.", "9f86d081884c7d659a2feaa0c55ad015" * 2),
        ("What is the URL?", "The URL is {}.", "https://example.org/a/2024/x86_64/t-1.2.tgz?s=a1"),
        ("Which countries signed?", "The treaty was signed by {}.", COUNTRIES),
        ("What was the profit?", "The profit was {}.", "-$4,200"),
        ("What is the address?", "The address is {}.", "jose.muller@example.com"),
        ("How much did it cost?", "It cost {}.", "\u20ac2.4 million"),
        ("Where did they meet?", "They met in {}.", "Bogota\u0301"),
    ],
)
def test_the_shipped_reader_gives_no_fragment(question, frame, answer):
    reader = qa_plugins.load("builtin:compact")
    assert reader.answer(question, frame.format(answer), no_answer_threshold=1).answer == answer


def test_training_takes_the_usual_length_from_its_data_and_stores_it(tmp_path, sources):
    row = {"question": "Q", "context": " ".join(FILLER), "answer": " ".join(FILLER[5:55])}
    data, run = write_rows(tmp_path / "long.jsonl", [row]), tmp_path / "run"
    allennlp(
        "qa-finetune",
        f"hf://{sources.bert}",
        data,
        data,
        "-s",
        run,
        "-o",
        '{"trainer.callbacks": []}',
    )
    assert qa_plugins.load(run / "model.tar.gz").backend.answer_length == AnswerLength(50)


def test_every_labelled_span_is_a_target(tmp_path, sources):
    losses = []
    for answers in (["Oslo"], ["Bergen"], ["Oslo", "Bergen"]):
        row = {"question": "Where?", "context": "In Oslo and in Bergen.", "answers": answers}
        data = write_rows(tmp_path / "one.jsonl", [row])
        if not losses:
            trainer = build(tmp_path, "bidaf", sources, train=data)
            model, reader = trainer.model.eval(), trainer.data_loader.reader
        batch = to_tensors(list(reader.read(data)), reader, model.vocab, model.device)
        losses.append(model(**batch)["loss"].item())
    assert losses[0] != losses[1] and losses[2] == pytest.approx(sum(losses[:2]) / 2, abs=1e-4)
