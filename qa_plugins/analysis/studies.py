"""Runs a model over the data, and keeps what the report needs of it."""

import csv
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
from qa_plugins.errors import InputError
from qa_plugins.files import read_json
from qa_plugins.loading import load
from qa_plugins.run_files import has_finished

MEASURES = ("EM", "F1", "AvNA")
_SWEEP = "sweep.json"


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


def named_models(models: Sequence[str]) -> list[tuple[str, str]]:
    """`runs/bidaf/model.tar.gz` is named `bidaf`, unless two models would then share a name."""
    pairs = []
    for model in models:
        short = Path(model.removesuffix("model.tar.gz").removesuffix(".tar.gz")).name or model
        pairs += _variants(model) if _is_sweep(model) else [(model, short)]
    if len({name for _, name in pairs}) == len(pairs):
        return pairs
    return [(model, f"{number}: {model}") for number, (model, _) in enumerate(pairs, 1)]


def _is_sweep(model: str) -> bool:
    return (Path(model).expanduser() / _SWEEP).is_file()


def _variants(sweep: str) -> list[tuple[str, str]]:
    """The first finished run of each."""
    folder, pairs = Path(sweep).expanduser(), []
    try:
        for variant in read_json(folder / _SWEEP)["variants"]:
            finished = [str(folder / run) for run in variant["runs"] if has_finished(folder / run)]
            pairs += [(run, str(variant["name"])) for run in finished[:1]]
    except (KeyError, TypeError):
        raise InputError(f"{folder / _SWEEP} does not list a sweep's variants") from None
    if not pairs:
        raise InputError(f"no run of the sweep {sweep} has finished")
    return pairs


def sweep_summaries(models: Sequence[str]) -> list[tuple[str, list[dict[str, str]]]]:
    """The name of each sweep among the models, and the rows of its summary."""
    summaries = []
    for folder in (Path(model).expanduser() for model in models if _is_sweep(model)):
        if (path := folder / "summary.csv").exists():
            with path.open(encoding="utf-8-sig", newline="") as stream:
                summaries.append((folder.resolve().name, list(csv.DictReader(stream))))
    return summaries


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
    recorded = Path(model).expanduser().glob("metrics_epoch_*.json")
    epochs = [json.loads(path.read_bytes()) for path in recorded]
    return Study(
        name,
        metric.get_metric(False, calibration),
        [decide(each, calibration, DEFAULT_THRESHOLD, False) for each in nbest],
        metric.judged(calibration),
        calibration.log_factor,
        {each.example: inspect(reader, each) for each in nbest if each.example in chosen},
        sorted(epochs, key=lambda metrics: metrics["epoch"]),
    )
