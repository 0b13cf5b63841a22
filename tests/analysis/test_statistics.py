import numpy as np
import pytest

from qa_plugins.analysis.statistics import bootstrap, difference, estimates
from qa_plugins.datasets.examples import Example


def questions(count, on_a_passage=1):
    return [Example("Q", (str(index // on_a_passage),)) for index in range(count)]


def test_bootstrap_resamples_whole_passages():
    values = np.repeat([0.0, 100.0], 200)[:, None]
    assert bootstrap(values, questions(400))[:, 0] == pytest.approx([45.1, 54.9], abs=0.7)
    assert np.ptp(bootstrap(values, questions(400, 16))) > 30


def test_a_few_questions_that_are_all_right_prove_little():
    right, wrong = estimates(np.array([[100.0, 0.0]] * 4), questions(4))
    assert right == pytest.approx((100, 39.8, 100), abs=0.1)
    assert wrong == pytest.approx((0, 0, 60.2), abs=0.1)


@pytest.mark.parametrize(
    ("gains", "is_clear"),
    [
        ([100] * 30 + [-100] * 5, True),
        ([-100] * 12, True),
        ([100, -100] * 20, False),
        ([100] * 3, False),
    ],
)
def test_whether_a_difference_is_real(gains, is_clear):
    assert difference(np.array(gains, float), questions(len(gains))).is_clear == is_clear
