import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_plugins.datasets.alignment import AMBIGUOUS, MOVED, locate
from qa_plugins.datasets.examples import Gold
from qa_plugins.datasets.scoring import compute_f1, judge, summarize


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
    ],
)
def test_answers_are_located(context, gold, expected):
    assert locate([gold], (context,))[1:] == expected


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
    assert judge(span, [gold]).answering.f1 == pytest.approx(compute_f1(span, gold))
