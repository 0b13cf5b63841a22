"""The no-answer factor s and the meaning of `confidence`, both fitted on labelled questions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qa_plugins.datasets.scoring import Outcome

_EDGE = 1e-9
_IDENTITY = (1.0, 1.0, 0.0, 0.0)  # the weights under which confidence is the model's probability
_DRAG = 2.0  # moving log s by d must gain this many questions' worth of F1, times log(1 + d)
_RIDGE = 1.0  # holds a fit on a handful of questions near the values that it started from


class CalibrationFeatures(NamedTuple):
    """All that calibration needs to know of one question."""

    score: float  # the best span's log-odds against no answer
    log_share: float  # its share of the probability of all spans


def _sigmoid(value: float) -> float:
    return (
        0.5 + 0.5 * math.tanh(value / 2) if value > 0 else math.exp(value) / (1 + math.exp(value))
    )


def _beta_inputs(probability: float, log_share: float) -> tuple[float, ...]:
    """Beta calibration (Kull et al. 2017), with the best span's share as one more input."""
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability), -math.log1p(-probability), log_share, 1.0


class Calibration(NamedTuple):
    log_factor: float = 0.0  # log s; minus infinity for a model that never abstains
    sharpness: float = 1.0
    answering: tuple[float, ...] = _IDENTITY
    abstaining: tuple[float, ...] = _IDENTITY

    def flat(self) -> list[float]:
        return [self.log_factor, self.sharpness, *self.answering, *self.abstaining]

    @classmethod
    def from_flat(cls, values: Sequence[float]) -> "Calibration":
        return cls(values[0], values[1], tuple(values[2:6]), tuple(values[6:]))

    def no_answer_probability(self, score: float) -> float:
        """Above one half exactly when s times the no-answer probability beats the best span's."""
        return 1.0 if score == -math.inf else _sigmoid(self.sharpness * (self.log_factor - score))

    def _inputs(self, features: CalibrationFeatures, answered: bool) -> tuple[float, ...]:
        no_answer = self.no_answer_probability(features.score)
        chance = (1 - no_answer) * math.exp(features.log_share) if answered else no_answer
        return _beta_inputs(chance, features.log_share)

    def confidence(self, features: CalibrationFeatures, answered: bool) -> float:
        """The chance that giving the best span, or withholding it, is an exact match."""
        if features.score == -math.inf:
            return 1.0  # there is no text to answer from
        weights = self.answering if answered else self.abstaining
        return _sigmoid(
            sum(w * x for w, x in zip(weights, self._inputs(features, answered), strict=True))
        )

    def fitted(
        self,
        questions: Sequence[CalibrationFeatures],
        outcomes: Sequence[Outcome],
        fit_factor: bool = True,
    ) -> "Calibration":
        """Each value moves only as far as the questions support. s needs both kinds of them."""
        kept = [pair for pair in zip(questions, outcomes, strict=True) if pair[0].score > -math.inf]
        if not kept:
            return self
        questions, outcomes = zip(*kept, strict=True)
        result, kinds = self, {outcome.answerable for outcome in outcomes}
        scores = [features.score for features in questions]
        if len(kinds) == 2 and self.log_factor > -math.inf:
            log_factor = self.log_factor
            if fit_factor:
                log_factor = _supported_log_factor(log_factor, scores, outcomes)
            margins = [(log_factor - score,) for score in scores]
            unanswerable = [not each.answerable for each in outcomes]
            (sharpness,) = _logistic(margins, unanswerable, (self.sharpness,))
            result = self._replace(log_factor=log_factor, sharpness=max(sharpness, 0.01))
        # Both are fitted on every question, so they hold wherever the user moves the threshold.
        return result._replace(
            answering=_logistic(
                [result._inputs(features, True) for features in questions],
                [outcome.answering.exact for outcome in outcomes],
                self.answering,
            ),
            abstaining=_logistic(
                [result._inputs(features, False) for features in questions],
                [outcome.abstaining.exact for outcome in outcomes],
                self.abstaining,
            ),
        )


def _supported_log_factor(
    start: float, scores: Sequence[float], outcomes: Sequence[Outcome]
) -> float:
    """The cut whose gain in F1 over `start` is greatest, less its standard error and the drag."""
    levels, places = np.unique(scores, return_inverse=True)
    changes = np.array([each.abstaining.f1 - each.answering.f1 for each in outcomes])
    # Cut i lies halfway between two scores, and withholds the i lowest.
    totals, squares = (np.append(0, np.bincount(places, x).cumsum()) for x in (changes, changes**2))
    cuts = np.array([levels[0] - 0.5, *(levels[1:] + levels[:-1]) / 2, levels[-1] + 0.5])
    now = levels.searchsorted(start)
    cuts[now] = start
    errors = np.sqrt(np.abs(squares - squares[now]))
    return float(cuts[(totals - errors - _DRAG * np.log1p(np.abs(cuts - start))).argmax()])


def _logistic(
    inputs: Sequence[Sequence[float]], targets: Sequence[float], prior: tuple[float, ...]
) -> tuple[float, ...]:
    from scipy.optimize import minimize
    from scipy.special import expit

    matrix, wanted, centre = np.array(inputs), np.array(targets, float), np.array(prior)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = matrix @ weights, weights - centre
        value = (np.logaddexp(0, logits) - wanted * logits).sum() + _RIDGE * away @ away / 2
        return value, matrix.T @ (expit(logits) - wanted) + _RIDGE * away

    return tuple(minimize(loss, centre, jac=True, method="L-BFGS-B").x.tolist())
