import math
import random

import numpy as np
import pytest

from qa_plugins.answering.answers import decide
from qa_plugins.answering.calibration import Calibration, CalibrationFeatures
from qa_plugins.answering.evaluation import calibration_error
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.scoring import judge
from qa_plugins.models.metric import SquadMetric
from tests.answering.made_up import made_up_reader


def read(example, score_word, **options):
    return made_up_reader(score_word, **options).nbest([example]).__next__()


@pytest.mark.parametrize(("factor", "answer"), [(1, "Bo"), (7, "Bo"), (8, "")])
def test_it_abstains_when_s_times_no_answer_is_greater(factor, answer):
    nbest = read(Example("Who?", ("Bo",)), lambda _: (1.0, 1.0))  # the odds are e^2 = 7.4
    assert decide(nbest, Calibration(math.log(factor)), 0.5, False).answer == answer


def test_a_thousand_irrelevant_windows_neither_hide_an_answer_nor_invent_one():
    generator = random.Random(0)
    filler = [f"Rain fell on day {day}." for day in range(1000)]

    def score_word(word):
        return (2.0, 2.0) if word == "Bo" else (generator.gauss(-2, 1), generator.gauss(-2, 1))

    for fact, answer in (("Bo won the chess final.", "Bo"), ("Snow fell too.", "")):
        example = Example("Who won the chess final?", (*filler[:500], fact, *filler[500:]))
        nbest = read(example, score_word)
        assert decide(nbest, Calibration(), 0.5, False).answer == answer


def simulated(seed, count=4000):
    """An overconfident model that answers too readily: the true log-odds are (score - 3) / 2."""
    generator, readings, outcomes = random.Random(seed), [], []
    for _ in range(count):
        score, share = generator.gauss(3, 5), generator.uniform(0.4, 1)
        answerable = generator.random() < 1 / (1 + math.exp((3 - score) / 2))
        gold = "Bo" if generator.random() < share else "Al"
        readings.append(CalibrationFeatures(score, math.log(share)))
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


@pytest.mark.parametrize(("lowest", "golds"), [(0, ["Bo"]), (-200, ["Bo"]), (-200, []), (200, [])])
def test_questions_of_one_kind_leave_s_alone(lowest, golds):
    readings = [CalibrationFeatures(lowest + step, 0) for step in range(100)]
    assert Calibration(1.5).fitted(readings, [judge("Bo", golds)] * 100).log_factor == 1.5


@pytest.mark.parametrize(("wrongly_answered", "moves"), [(0, False), (2, False), (12, True)])
def test_s_moves_only_on_evidence_and_no_further_than_it(wrongly_answered, moves):
    scores = [*[-5] * 6, *[3.5] * wrongly_answered, *[3.7] * 16]
    outcomes = [judge("Bo", ["Bo"] * (score == 3.7)) for score in scores]
    fitted = Calibration(2.0).fitted([CalibrationFeatures(each, 0) for each in scores], outcomes)
    assert fitted.log_factor == pytest.approx(3.6 if moves else 2.0)


def test_s_follows_strong_evidence_however_thinly_it_is_spread():
    readings = [CalibrationFeatures(score, 0) for score in range(40)]
    outcomes = [judge("Bo", ["Bo"] * (score >= 28)) for score in range(40)]
    assert Calibration(-1.0).fitted(readings, outcomes).log_factor == 27.5


def test_a_few_questions_do_not_undo_a_fitted_confidence():
    fitted, (readings, outcomes) = Calibration().fitted(*simulated(0)), simulated(1)
    again = fitted.fitted(readings[:3], outcomes[:3])
    shifts = [again.confidence(r, True) - fitted.confidence(r, True) for r in readings]
    assert np.abs(shifts).mean() < 0.15


def test_the_metric_takes_plain_answers_and_rewards_a_right_abstention():
    metric = SquadMetric()
    for answer, golds in (("", []), ("Bo", ["Bo"]), ("", ["Al"]), ("Al", [])):
        metric(answer, golds)
    assert metric.get_metric(reset=True)["f1"] == 50
    assert metric.get_metric() == {}


def test_calibration_error_worked_by_hand():
    assert calibration_error([0.95, 1.0, 0.25, 0.25], [1, 0, 0, 1]) == pytest.approx(1.45 / 4)
