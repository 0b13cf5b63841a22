"""A sweep's variants, and the table of their scores."""

import csv
import itertools
import json
import re
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from allennlp.common import Params
from allennlp.common.params import parse_overrides

from qa_plugins.answering.evaluation import measure
from qa_plugins.answering.reader import reporting
from qa_plugins.backends.opening import opened
from qa_plugins.cache import digest
from qa_plugins.configs import find_experiment, refuse_unread_fields
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.run_files import has_finished
from qa_plugins.training.stock import seeds
from qa_plugins.writing import open_output, spreadsheet_text

MANIFEST = "sweep.json"
SCORES = {"f1": "F1", "exact": "EM", "f1_s1": "F1 at s = 1", "exact_s1": "EM at s = 1"}
_LONGEST_NAME = 120


class Variant(NamedTuple):
    name: str  # of its folder too
    experiment: str
    settings: dict[str, Any]
    config: dict[str, Any]

    def runs(self, count: int) -> dict[str, dict[str, Any]]:
        """Each run's folder and config. The first has the seed that `train` would use."""
        first = seeds(self.config)["random_seed"] or 0
        return {
            f"{self.name}/seed-{index + 1}": self.config | {"random_seed": first + index}
            for index in range(count)
        }


def parse_setting(text: str) -> tuple[str, list[Any]]:
    """NAME=A,B. A value is JSON if it can be, and else a string."""
    name, _, values = text.partition("=")
    if not re.fullmatch(r"\w+(\.\w+)*", name) or not values:
        raise InputError(f"--set {text}: expected NAME=A,B")
    try:
        return name, json.loads(f"[{values}]")
    except ValueError:
        return name, [_value(each.strip()) for each in values.split(",")]


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _folder_name(experiment: str, settings: dict[str, Any]) -> str:
    name = ",".join([experiment, *(f"{key}={_shown(value)}" for key, value in settings.items())])
    safe = re.sub(r"[^\w.,=+-]+", "_", name)
    return (
        safe
        if safe == name and len(name) <= _LONGEST_NAME
        else f"{safe[:_LONGEST_NAME]}-{digest(name).hex()[:6]}"
    )


def _config(path: str, settings: dict[str, Any], overrides: str) -> dict[str, Any]:
    """A setting is a hidden field, unless it is a key of the config or a dotted path into it."""
    visible = {*Params.from_file(path).params, "random_seed"}
    keys = {k: v for k, v in settings.items() if "." in k or k in visible}
    hidden = {name: value for name, value in settings.items() if name not in keys}
    refuse_unread_fields(path, overrides, hidden)
    fields = ", ".join(f"'{name}':: {json.dumps(value)}" for name, value in hidden.items())
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "variant.jsonnet")
        source.write_text(f"(import {json.dumps(str(Path(path).resolve()))}) {{ {fields} }}")
        return Params.from_file(source, parse_overrides(overrides) | keys).params


def variants(
    names: Sequence[str], settings: Sequence[tuple[str, list[Any]]], overrides: str
) -> list[Variant]:
    """Every config with every combination of values. All are checked before any is trained."""
    if len(axes := dict(settings)) < len(settings):
        raise InputError("--set names one setting twice. List its values with commas.")
    found: list[Variant] = []
    for name, values in itertools.product(names, itertools.product(*axes.values())):
        path, chosen = find_experiment(name), dict(zip(axes, values, strict=True))
        stem = Path(path).stem
        new = Variant(_folder_name(stem, chosen), stem, chosen, _config(path, chosen, overrides))
        for old in found:
            if old.name == new.name:
                raise InputError(f"two variants would be called {new.name}")
            if (old.experiment, old.config) == (stem, new.config):
                raise InputError(f"{old.name} and {new.name} come to the same config")
        if not new.config.get("validation_data_path"):
            raise InputError(f"{name} has no validation data, so it would have no scores")
        if "distributed" in new.config:
            raise InputError(f"{name} is distributed, but a sweep gives each run one device")
        found.append(new)
    return found


def _scores(run: Path, config: dict[str, Any]) -> dict[str, float]:
    """The archive's, on the validation file. Those at s = 1 are kept beside the run's own."""
    plain = run / "metrics_s1.json"
    if not plain.exists():
        limit = config.get("validation_dataset_reader", config["dataset_reader"]).get(
            "max_instances"
        )
        examples = read_examples(config["validation_data_path"])[:limit]
        with (
            opened(run / "model.tar.gz") as found,
            reporting(found.reader, str(run), len(examples)),
        ):
            calibration = found.reader.calibration
            if found.model.abstains:
                calibration = calibration._replace(log_factor=0.0)
            scores = measure(found.reader.nbest(examples)).get_metric(True, calibration)
        with open_output(plain) as stream:
            json.dump(scores, stream, indent=2)
    fitted, at_one = (json.loads(path.read_bytes()) for path in (run / "metrics.json", plain))
    if "best_validation_f1" not in fitted:
        raise InputError(f"{run} has no best_validation_f1 in its metrics.json")
    return {
        **{name: fitted[f"best_validation_{name}"] for name in ("f1", "exact")},
        **{f"{name}_s1": at_one[name] for name in ("f1", "exact")},
    }


def summary(folder: Path, variant: Variant, count: int) -> dict[str, Any]:
    """Mean and sample standard deviation over the seeds that have finished."""
    runs = {folder / name: config for name, config in variant.runs(count).items()}
    scores = [_scores(run, config) for run, config in runs.items() if has_finished(run)]
    row: dict[str, Any] = {"variant": variant.name, "config": variant.experiment}
    row |= {name: _shown(value) for name, value in variant.settings.items()}
    row["seeds"] = len(scores)
    for name in SCORES:
        values = [each[name] for each in scores]
        row[f"{name}_mean"] = statistics.fmean(values) if values else None
        row[f"{name}_sd"] = statistics.stdev(values) if len(values) > 1 else None
    return row


def write_csv(rows: list[dict[str, Any]], path: Path) -> None:
    with open_output(path) as stream:
        writer = csv.writer(stream)
        writer.writerow(rows[0])
        writer.writerows(map(_cell, row.values()) for row in rows)


def _cell(value: Any) -> Any:
    text = isinstance(value, str) and isinstance(_value(value), str)  # -1 stays a number
    return spreadsheet_text(value) if text else value


def markdown(rows: list[dict[str, Any]]) -> Iterator[str]:
    yield f"| Variant | Seeds | {' | '.join(SCORES.values())} |"
    yield "|---" * (2 + len(SCORES)) + "|"
    for row in rows:
        pairs = ((row[f"{name}_mean"], row[f"{name}_sd"]) for name in SCORES)
        cells = (" ± ".join(f"{n:.2f}" for n in pair if n is not None) for pair in pairs)
        yield f"| `{row['variant']}` | {row['seeds']} | {' | '.join(cells)} |"
