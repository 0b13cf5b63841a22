"""A Model that stores how its scores become answers, and validates by that."""

import math
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary
from allennlp.nn import RegularizerApplicator
from overrides import override

from qa_plugins.answering.calibration import Calibration
from qa_plugins.answering.evaluation import Evaluation
from qa_plugins.answering.spans import AnswerLength, best_spans
from qa_plugins.answering.windows import Window
from qa_plugins.errors import InputError
from qa_plugins.models.metric import SquadMetric
from qa_plugins.models.scores import Scores
from qa_plugins.models.stored import StoredModel


class CalibratedModel(StoredModel):
    def __init__(
        self,
        vocab: Vocabulary,
        max_answer_length: int | None,
        abstains: bool,
        no_answer_factor: float | None,
        regularizer: RegularizerApplicator | None,
        serialization_dir: str | None,
    ) -> None:
        super().__init__(vocab, regularizer, serialization_dir)
        if max_answer_length is not None and max_answer_length < 1:
            raise ConfigurationError("max_answer_length must be at least 1")
        if no_answer_factor is not None and no_answer_factor <= 0:
            raise ConfigurationError("no_answer_factor must be above 0")
        self.max_answer_length, self.abstains = max_answer_length, abstains
        self.no_answer_factor = no_answer_factor
        self.register_buffer("calibration_values", torch.tensor(Calibration().flat()).double())
        self.register_buffer("usual_length", torch.tensor(float(AnswerLength().units)))
        self.fits_calibration = False  # only a trainer turns it on, so test data never tunes it
        self._metric = SquadMetric()

    @property
    def device(self) -> torch.device:
        return self.calibration_values.device

    @property
    def calibration(self) -> Calibration:
        stored = Calibration.from_flat(self.calibration_values.tolist())
        if not self.abstains:
            return stored._replace(log_factor=-math.inf)
        fixed = self.no_answer_factor
        return stored if fixed is None else stored._replace(log_factor=math.log(fixed))

    @property
    def answer_length(self) -> AnswerLength:
        cap = self.max_answer_length
        return AnswerLength(int(self.usual_length)) if cap is None else AnswerLength(cap, True)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        state.setdefault(f"{prefix}usual_length", self.usual_length)  # formats 1 and 2 lack it
        super()._load_from_state_dict(state, prefix, *args)

    def calibrate(self, metric: Evaluation, factor: float | None = None) -> None:
        """Fits `confidence`, and s too unless it is given here or fixed by the config."""
        start = self.calibration
        if factor is not None:
            if self.no_answer_factor is not None or not self.abstains:
                raise InputError("this model's config fixes when it abstains, so s cannot be set")
            start = start._replace(log_factor=math.log(factor))
        fitted = metric.fit(start, fit_factor=factor is None and self.no_answer_factor is None)
        if not self.abstains:
            fitted = fitted._replace(log_factor=0.0)
        self.export = None
        self.calibration_values.copy_(torch.tensor(fitted.flat(), dtype=torch.float64))

    def record(self, scores: Scores, windows: list[Window]) -> None:
        """Counts a validation batch towards the metrics."""
        length = self.answer_length
        for window, logits in zip(windows, scores.rows(), strict=True):
            self._metric.add_window(best_spans(window, logits, length))

    @override
    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        if self.training or not reset:
            return {}
        self._metric.finish_questions()
        if self.fits_calibration:
            self.calibrate(self._metric)
        scores = self._metric.get_metric(True, self.calibration)
        return scores | {"no_answer_factor": math.exp(min(self.calibration.log_factor, 700))}
