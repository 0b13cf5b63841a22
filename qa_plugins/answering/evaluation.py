"""The scores that validation, `evaluate` and `qa-calibrate` all give."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qa_plugins.answering.answers import DEFAULT_THRESHOLD, answers
from qa_plugins.answering.calibration import Calibration, CalibrationFeatures
from qa_plugins.answering.nbest import NBest
from qa_plugins.datasets.examples import BadRow
from qa_plugins.datasets.scoring import Outcome, judge, summarize
from qa_plugins.errors import InputError

_CALIBRATION_BINS = 10


class Judged(NamedTuple):
    features: CalibrationFeatures
    outcome: Outcome
    confidence: float


class Evaluation:
    """Call it once for each question."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._features: list[CalibrationFeatures] = []
        self._outcomes: list[Outcome] = []

    def __call__(self, prediction: NBest | str, golds: Sequence[str]) -> None:
        """`prediction` may be a plain answer from any other model, "" being no answer."""
        if isinstance(prediction, str):
            self._features.append(CalibrationFeatures(np.inf if prediction else -np.inf, 0.0))
        else:
            self._features.append(prediction.features)
            prediction = prediction.best_text
        self._outcomes.append(judge(prediction, golds))

    def gather(self) -> None:
        """Brings in the questions that other processes have scored, if there are any."""

    def fit(self, calibration: Calibration, fit_factor: bool = True) -> Calibration:
        self.gather()
        return calibration.fitted(self._features, self._outcomes, fit_factor)

    def get_metric(
        self,
        reset: bool = False,
        calibration: Calibration = Calibration(),
        threshold: float = DEFAULT_THRESHOLD,
    ) -> dict[str, float]:
        if reset:
            self.gather()
        judged = self.judged(calibration, threshold)
        if reset:
            self.reset()
        if not judged:
            return {}
        _, outcomes, confidences = zip(*judged, strict=True)
        error = calibration_error(confidences, [outcome.score.exact for outcome in outcomes])
        return summarize(outcomes) | {"calibration_error": error}

    def judged(
        self, calibration: Calibration, threshold: float = DEFAULT_THRESHOLD
    ) -> list[Judged]:
        judged = []
        for features, outcome in zip(self._features, self._outcomes, strict=True):
            answered = answers(features, calibration, threshold)
            doubt = calibration.no_answer_probability(features.score)
            decided = outcome._replace(answered=answered, no_answer_probability=doubt)
            judged.append(Judged(features, decided, calibration.confidence(features, answered)))
        return judged


def reliability(confidences: Sequence[float], correct: Sequence[float]) -> np.ndarray:
    """For each bin of equal width that is not empty: its size, mean confidence and accuracy."""
    claimed, right = np.array(sorted(zip(confidences, correct, strict=True))).T
    bins = np.minimum(claimed * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    sizes, *sums = (np.bincount(bins, weights) for weights in (None, claimed, right))
    return np.array([sizes, *(each / np.maximum(sizes, 1) for each in sums)])[:, sizes > 0]


def calibration_error(confidences: Sequence[float], correct: Sequence[float]) -> float:
    """Expected calibration error, from 0 to 1."""
    sizes, claimed, right = reliability(confidences, correct)
    return float(np.average(np.abs(claimed - right), weights=sizes))


def measure(found: Iterable[NBest | BadRow]) -> Evaluation:
    """Scores labelled questions. Every one counts, so one that cannot be read is an error."""
    evaluation = Evaluation()
    for each in found:
        if isinstance(each, BadRow):
            raise InputError(str(each))
        evaluation(each, [gold.text for gold in each.example.answers or ()])
    return evaluation
