"""The trainers, archives and readers that jobs time.

`name` is as in `configs.config`, or `compact`, `tinyroberta`, or `released` for 0.2.0's reader.
`released-NAME` runs on 0.2.0's code, as `released` does.
`fp32-NAME` and `int8-NAME` are NAME's exports.
"""

import io
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

HUB_MODEL = "deepset/tinyroberta-squad2"
RELEASE = "1b8542c"  # 0.2.0


def device() -> Any:
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def released() -> Path:
    """0.2.0's package, out of the repository's history."""
    folder = Path(sys.prefix, "peers", RELEASE)
    if not folder.exists():
        packed = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True)
        with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder


def rows_of(work: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (work / "rows.jsonl").read_text().splitlines()]


def build_trainer(name: str, work: Path, data: Path) -> Any:
    from allennlp.commands.train import TrainModel

    from benchmarks.configs import config

    folder = tempfile.mkdtemp(dir=work)
    return TrainModel.from_params(
        config(name, work, data), serialization_dir=folder, local_rank=0
    ).trainer


def archive(name: str, work: Path) -> Path | str:
    """Speed depends on the weights only where gates choose what is read. Others are untrained."""
    if name == "released":
        return released() / "qa_plugins" / "builtin" / "compact.tar.gz"
    if named := {"compact": "builtin:compact", "tinyroberta": f"hf://{HUB_MODEL}"}.get(
        name.removeprefix("released-")
    ):
        return named
    precision, _, source = name.partition("-")
    if precision not in ("fp32", "int8"):
        return _untrained(name, work)
    target = work / f"{name}.tar.gz"
    if not target.exists():
        command = ["qa-export", archive(source, work), "--output-file", target]
        command += ["--int8"] * (precision == "int8")
        subprocess.run([sys.executable, "-m", "allennlp", *command], check=True)
    return target


def _untrained(name: str, work: Path) -> Path:
    import torch
    from allennlp.models import archive_model

    from benchmarks.configs import config

    folder = work / name.replace("/", "-")
    if not folder.exists():
        trainer = build_trainer(name, work, work / "train.json")
        Path(trainer._serialization_dir).rename(folder)
        torch.save(trainer.model.state_dict(), folder / "best.th")
        config(name, work, work / "train.json").to_file(str(folder / "config.json"))
        archive_model(folder)
    return folder / "model.tar.gz"


def stock_predictor(name: str, work: Path) -> Any:
    from allennlp.predictors import Predictor

    index = 0 if device().type == "cuda" else -1
    return Predictor.from_path(archive(name, work), "reading_comprehension", index)


def load_reader(name: str, work: Path) -> Any:
    import qa_plugins

    return qa_plugins.load(archive(name, work))


def forget_words() -> None:
    """Every round reads the same rows, and must not find them in the tokenizer's cache."""
    if words := sys.modules.get("qa_plugins.answering.words"):
        words._CHUNKS.clear()
