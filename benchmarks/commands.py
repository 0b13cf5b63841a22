"""Jobs that time a whole command, from its start to its exit."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.jobs import Work, repeated
from benchmarks.subjects import archive, rows_of


def first_answer(name: str, work: Path) -> Work:
    return predict_command(name, work, 1)


def predict_command(name: str, work: Path, size: int) -> Work:
    rows = (row | {"id": number} for number, row in enumerate(repeated(rows_of(work), size)))
    (work / "many.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    stock = ["--predictor", "reading_comprehension", "--batch-size", "32", "--silent"]
    options = ["--output-file", work / "answers.jsonl", *stock * name.startswith("stock-")]
    program = "qa_plugins" if name == "compact" else "allennlp"
    return _command(size, program, "predict", archive(name, work), work / "many.jsonl", *options)


def evaluate_command(name: str, work: Path) -> Work:
    from qa_plugins.datasets.reading import read_examples

    count = len(read_examples(str(work / "data")))
    return _command(count, "allennlp", "evaluate", archive(name, work), work / "data")


def train_command(name: str, work: Path) -> Work:
    """One epoch without validation, from the config to the archive."""
    from benchmarks.configs import config
    from benchmarks.inputs import COMMAND_QUESTIONS

    path = work / f"{name}.json"
    config(name, work, work / "longer.json").to_file(str(path))
    options = ["--include-package", "allennlp_models.rc"] * name.startswith("stock-")

    def train() -> float:
        folder = Path(tempfile.mkdtemp(dir=work), "run")
        return _command(COMMAND_QUESTIONS, "allennlp", "train", path, "-s", folder, *options)()

    return train


def _command(units: int, *arguments: str | Path) -> Work:
    command = [sys.executable, "-m", *arguments]
    return lambda: subprocess.run(command, check=True, capture_output=True) and units
