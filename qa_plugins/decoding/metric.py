"""The Metric that validation, `evaluate` and `qa-calibrate` all score with."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch.distributed as dist
from allennlp.training.metrics import Metric
from overrides import override

from qa_plugins.decoding.answers import DEFAULT_THRESHOLD, answers, reading_of
from qa_plugins.decoding.calibration import Calibration, Reading
from qa_plugins.decoding.spans import Evidence
from qa_plugins.squad.scoring import Outcome, judge, summarize

_CALIBRATION_BINS = 10


class Judged(NamedTuple):
    reading: Reading
    outcome: Outcome
    confidence: float


@Metric.register("qa_squad")
class SquadMetric(Metric):
    """Call it once for each question. Workers exchange nothing until `gather`."""

    def __init__(self) -> None:
        self._readings: list[Reading] = []
        self._outcomes: list[Outcome] = []
        self._gathered = False

    @override(check_signature=False)
    def __call__(self, prediction: Evidence | str, golds: Sequence[str]) -> None:
        """`prediction` may be a plain answer from any other model, "" being no answer."""
        if isinstance(prediction, str):
            self._readings.append(Reading(np.inf if prediction else -np.inf, 0.0))
        else:
            self._readings.append(reading_of(prediction))
            prediction = prediction.best_text
        self._outcomes.append(judge(prediction, golds))

    def gather(self) -> int:
        """Joins all workers' questions, once, and says how many there are."""
        if dist.is_initialized() and not self._gathered:
            parts: list[Any] = [None] * dist.get_world_size()
            dist.all_gather_object(parts, (self._readings, self._outcomes))
            self._readings, self._outcomes = (
                list(chain(*side)) for side in zip(*parts, strict=True)
            )
            self._gathered = True
        return len(self._outcomes)

    def fit(self, calibration: Calibration, fit_factor: bool = True) -> Calibration:
        self.gather()
        return calibration.fitted(self._readings, self._outcomes, fit_factor)

    @override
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
        for reading, outcome in zip(self._readings, self._outcomes, strict=True):
            answered = answers(reading, calibration, threshold)
            doubt = calibration.no_answer_probability(reading.score)
            decided = outcome._replace(answered=answered, no_answer_probability=doubt)
            judged.append(Judged(reading, decided, calibration.confidence(reading, answered)))
        return judged

    @override
    def reset(self) -> None:
        self._readings, self._outcomes, self._gathered = [], [], False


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
