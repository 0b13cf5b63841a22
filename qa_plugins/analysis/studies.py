"""Runs a model over the data, and keeps what the report needs of it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qa_plugins.analysis.inspection import Inspection, inspect
from qa_plugins.answering.answers import DEFAULT_THRESHOLD, Answer, decide
from qa_plugins.answering.evaluation import Judged, measure
from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.reader import reporting
from qa_plugins.datasets.examples import Example
from qa_plugins.loading import load

MEASURES = ("EM", "F1", "AvNA")


class Study(NamedTuple):
    name: str
    scores: dict[str, float]
    answers: list[Answer]
    judged: list[Judged]
    log_factor: float
    inspections: dict[Example, Inspection]
    epochs: list[dict[str, Any]]  # empty unless the model is a run folder

    def by_question(self, log_factor: float | None = None) -> np.ndarray:
        """(questions, MEASURES), from 0 to 100, under the model's own s or another."""
        rows = []
        for features, outcome, _ in self.judged:
            answered = outcome.answered if log_factor is None else features.score >= log_factor
            rows.append(
                (
                    *(outcome.answering if answered else outcome.abstaining),
                    answered == outcome.answerable,
                )
            )
        return 100 * np.array(rows, float)


def short_names(models: Sequence[str]) -> list[str]:
    """`runs/bidaf/model.tar.gz` is `bidaf`, unless two models would then share a name."""
    names = [
        Path(model.removesuffix("model.tar.gz").removesuffix(".tar.gz")).name or model
        for model in models
    ]
    return (
        names if len(set(names)) == len(names) else [f"{i}: {m}" for i, m in enumerate(models, 1)]
    )


def study(
    model: str,
    name: str,
    examples: list[Example],
    chosen: Sequence[Example],
    cuda_device: int | None,
) -> Study:
    reader = load(model, cuda_device=cuda_device)
    with reporting(reader, name, len(examples)):
        found = list(reader.nbest(examples))
    metric, calibration = measure(found), reader.calibration
    nbest = [each for each in found if isinstance(each, NBest)]
    epochs = [json.loads(path.read_bytes()) for path in Path(model).glob("metrics_epoch_*.json")]
    return Study(
        name,
        metric.get_metric(False, calibration),
        [decide(each, calibration, DEFAULT_THRESHOLD, False) for each in nbest],
        metric.judged(calibration),
        calibration.log_factor,
        {each.example: inspect(reader, each) for each in nbest if each.example in chosen},
        sorted(epochs, key=lambda metrics: metrics["epoch"]),
    )
