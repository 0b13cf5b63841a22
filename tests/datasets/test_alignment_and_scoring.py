import pytest
from allennlp_models.rc.tools import squad
from hypothesis import given
from hypothesis import strategies as st

from qa_plugins.datasets.alignment import AMBIGUOUS, MOVED, locate
from qa_plugins.datasets.examples import Alias, Gold
from qa_plugins.datasets.scoring import judge, normalize_answer, summarize


@pytest.mark.parametrize(
    ("context", "gold", "expected"),
    [
        ("Hi.\r\nBo ran.", Gold("Bo", 4), (5, 7, MOVED)),
        ("Two cats slept. Two dogs ran.", Gold("Two", 16), (16, 19, None)),
        ("Two cats slept. Two dogs ran.", Gold("Two", 13), (16, 19, MOVED)),
        ("Two cats slept. Two dogs ran.", Gold("Two"), (0, 3, AMBIGUOUS)),
        ("a  Bo ran", Gold(" Bo ", 2), (3, 5, None)),
        ("Bob met Bo", Gold("Bo"), (8, 10, None)),
        ("in New\r\nYork", Gold("New York", 3), (3, 12, MOVED)),
        ("not now, no", Gold("no", 0), (9, 11, MOVED)),
        ("the Japanese fleet", Gold("Japan", 5), (4, 9, MOVED)),
        ("1,500 or 500", Gold("500"), (9, 12, None)),
        ("in 1854–1860", Gold("1860"), (8, 12, None)),
        ("他在北京工作", Gold("北京"), (2, 4, None)),
        ("그는 서울에 산다", Gold("서울"), (3, 5, None)),
        ("in Bogota\u0301.", Gold("Bogotá"), (3, 10, None)),
        ("in Bogotá.", Gold("Bogota\u0301", 3), (3, 9, MOVED)),
        ("its Shef\ufb01eld o\ufb03ce", Gold("Sheffield office"), (4, 17, None)),
        ("at Bo’s mea-\nsured pace", Gold("Bo's measured"), (3, 18, None)),
    ],
)
def test_answers_are_located(context, gold, expected):
    assert locate([gold], (context,))[1:] == expected


@pytest.mark.parametrize(
    ("context", "gold"),
    [
        ("It was shut yesterday.", Gold("yes")),
        ("It was shut yesterday.", Gold("yes", 12)),
        ("It was not shut.", Gold("no", 0)),
        ("Él es un noño.", Gold("no")),
        ("Это нетрудно.", Gold("нет")),
        ("He was a patriot.", Gold("riot")),
        ("In 1931 it cost 5.25.", Gold("19")),
        ("In 1931 it cost 5.25.", Gold("5")),
        ("They won.", Alias("won")),
    ],
)
def test_a_label_is_not_found_inside_another_word(context, gold):
    assert locate([gold], (context,)) is None


def test_an_absent_answer_gives_way_to_the_next():
    assert locate([Gold("Al", 0)], ("Bo ran",)) is None
    assert locate([Gold("Al", 0), Gold("ran", 3)], ("x", "Bo ran"))[:3] == (1, 3, 6)


def test_scores_worked_by_hand():
    scores = summarize(
        [
            judge("The Eiffel tower!", ["eiffel tower", "tower"], True, 0.1),
            judge("red granite rock", ["red granite"], True, 0.2),
            judge("Bo", ["Bo"], False, 0.6),
            judge("Al", [], False, 0.9),
            judge("Al", [], True, 0.4),
        ]
    )
    assert scores == pytest.approx(
        {
            "exact": 40,
            "f1": 56,
            "total": 5,
            "HasAns_exact": 100 / 3,
            "HasAns_f1": 60,
            "HasAns_total": 3,
            "NoAns_exact": 50,
            "NoAns_f1": 50,
            "NoAns_total": 2,
            "best_exact": 60,
            "best_exact_thresh": 0.1,
            "best_f1": 76,
            "best_f1_thresh": 0.2,
            "AvNA": 60,
            "answered_exact": 50,
            "answered_f1": 90,
            "HasAns_answered": 2,
            "HasAns_abstained": 1,
            "NoAns_answered": 1,
            "NoAns_abstained": 1,
        }
    )


def test_a_gold_answer_of_only_an_article_counts_as_the_official_script_has_it():
    assert judge("", ["the"]).score == (1, 1)
    assert judge("", ["the", "Bo"]).score == (0, 0)


phrases = st.lists(st.sampled_from(["the", "A", "Bo", "bo,", "ran", "."]), max_size=4).map(" ".join)


@given(phrases, phrases)
def test_f1_is_the_official_one(span, gold):
    assert judge(span, [gold]).answering.f1 == pytest.approx(squad.compute_f1(span, gold))


@given(st.lists(st.sampled_from(["a", "An", "THE", " ", "\xa0", "\n", "-", "’", *"İ_.é1"])))
def test_normalisation_is_the_official_one(parts):
    assert normalize_answer("".join(parts)) == squad.normalize_answer("".join(parts))
