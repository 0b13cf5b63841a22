import math
import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.decoding.answers import decide
from qa_plugins.decoding.calibration import Calibration, Reading
from qa_plugins.decoding.metric import SquadMetric, calibration_error
from qa_plugins.decoding.spans import Scores, gather_evidence
from qa_plugins.squad.examples import Example
from qa_plugins.squad.scoring import judge
from tests.strategies import texts


def read(example, score_word, max_length=3, top_k=1, no_answer=0.0, **options):
    """Evidence from a made-up model that scores each word by itself, as start and as end."""
    (windows,) = SquadReader(**options).windows([example])
    start, end = torch.full((2, len(windows), max(len(w.passage) for w in windows) + 2), 99.0)
    for row, window in enumerate(windows):
        for position, word in enumerate(window.passage.real_words, start=1):
            start[row, position], end[row, position] = score_word(word)
    found = {}
    scores = Scores(start, end, torch.full((len(windows),), no_answer))
    gather_evidence(scores, windows, found, max_length, top_k)
    return found[example], windows, scores


@given(texts, st.integers(1, 5), st.integers(1, 8), st.integers(2, 9), st.integers(0, 99))
def test_decoding_equals_brute_force(context, max_length, top_k, window, seed):
    generator = random.Random(seed)
    evidence, windows, scores = read(
        Example("Bo?", (context,)),
        lambda _: (generator.gauss(0, 2), generator.gauss(0, 2)),
        max_length,
        top_k,
        no_answer=0.5,
        window=window,
        stride=window // 2,
    )
    best = {}
    for row, each in enumerate(windows):
        for first in range(1, len(each.passage)):
            for last in range(first, min(first + max_length, len(each.passage))):
                score = (
                    float(scores.start[row, first] + scores.end[row, last]) - 0.5 + each.log_prior
                )
                place = (0, *each.characters(first, last))
                best[place] = max(score, best.get(place, -math.inf))
    expected = dict(sorted(best.items(), key=lambda item: -item[1])[:top_k])
    assert list(evidence.spans) == list(expected)
    assert list(evidence.spans.values()) == pytest.approx(list(expected.values()), abs=1e-4)
    result = decide(evidence, Calibration(), 1.0, True)
    for each in result.candidates:
        assert context[each.start : each.end] == each.answer == each.answer.strip() != ""
    assert sum(c.probability for c in result.candidates) + result.no_answer_probability <= 1.0001


@pytest.mark.parametrize(("factor", "answer"), [(1, "Bo"), (7, "Bo"), (8, "")])
def test_it_abstains_when_s_times_no_answer_is_greater(factor, answer):
    evidence, _, _ = read(Example("Who?", ("Bo",)), lambda _: (1.0, 1.0))  # the odds are e^2 = 7.4
    assert decide(evidence, Calibration(math.log(factor)), 0.5, False).answer == answer


def test_a_thousand_irrelevant_windows_neither_hide_an_answer_nor_invent_one():
    generator = random.Random(0)
    filler = [f"Rain fell on day {day}." for day in range(1000)]

    def score_word(word):
        return (2.0, 2.0) if word == "Bo" else (generator.gauss(-2, 1), generator.gauss(-2, 1))

    for fact, answer in (("Bo won the chess final.", "Bo"), ("Snow fell too.", "")):
        example = Example("Who won the chess final?", (*filler[:500], fact, *filler[500:]))
        evidence, _, _ = read(example, score_word)
        assert decide(evidence, Calibration(), 0.5, False).answer == answer


def simulated(seed, count=4000):
    """An overconfident model that answers too readily: the true log-odds are (score - 3) / 2."""
    generator, readings, outcomes = random.Random(seed), [], []
    for _ in range(count):
        score, share = generator.gauss(3, 5), generator.uniform(0.4, 1)
        answerable = generator.random() < 1 / (1 + math.exp((3 - score) / 2))
        gold = "Bo" if generator.random() < share else "Al"
        readings.append(Reading(score, math.log(share)))
        outcomes.append(judge("Bo", [gold] * answerable))
    return readings, outcomes


def test_calibration_holds_on_new_questions():
    fitted, (readings, outcomes) = Calibration().fitted(*simulated(0)), simulated(1)
    assert 2.5 < fitted.log_factor < 5.5

    def error(calibration):
        answered = [calibration.no_answer_probability(r.score) <= 0.5 for r in readings]
        claims = list(map(calibration.confidence, readings, answered))
        right = [
            o._replace(answered=a).score.exact for o, a in zip(outcomes, answered, strict=True)
        ]
        return calibration_error(claims, right)

    assert error(fitted) < 0.04 < 0.1 < error(Calibration())


@pytest.mark.parametrize(("lowest", "golds"), [(0, ["Bo"]), (-200, []), (200, [])])
def test_questions_of_one_kind_leave_a_sound_s_alone(lowest, golds):
    readings = [Reading(lowest + step, 0) for step in range(100)]
    assert Calibration(1.5).fitted(readings, [judge("Bo", golds)] * 100).log_factor == 1.5


def test_answerable_questions_lower_an_s_that_would_withhold_their_answers():
    readings, outcomes = [Reading(-step, 0) for step in range(100)], [judge("Bo", ["Bo"])] * 100
    fitted = Calibration(1.5).fitted(readings, outcomes)
    assert sum(fitted.no_answer_probability(each.score) < 0.5 for each in readings) == 95
    assert Calibration(1.5).fitted(readings, outcomes, fit_factor=False).log_factor == 1.5


def test_the_metric_takes_plain_answers_and_rewards_a_right_abstention():
    metric = SquadMetric()
    for answer, golds in (("", []), ("Bo", ["Bo"]), ("", ["Al"]), ("Al", [])):
        metric(answer, golds)
    assert metric.get_metric(reset=True)["f1"] == 50
    assert metric.get_metric() == {}


def test_calibration_error_worked_by_hand():
    assert calibration_error([0.95, 1.0, 0.25, 0.25], [1, 0, 0, 1]) == pytest.approx(1.45 / 4)
