"""The trainers, archives and readers that jobs time. `name` is as in `configs.config`."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch


def rows_of(work: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (work / "rows.jsonl").read_text().splitlines()]


def build_trainer(name: str, work: Path, data: Path) -> Any:
    from allennlp.commands.train import TrainModel

    from benchmarks.configs import config

    folder = tempfile.mkdtemp(dir=work)
    return TrainModel.from_params(
        config(name, work, data), serialization_dir=folder, local_rank=0
    ).trainer


def archive(name: str, work: Path) -> Path:
    """Speed does not depend on the weights, so they are untrained."""
    from allennlp.models import archive_model

    from benchmarks.configs import config
    from qa_plugins.archives.stock import find_archive

    if name == "compact":  # but this one's does: its gates choose what it reads
        return find_archive("builtin:compact")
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

    device = 0 if torch.cuda.is_available() else -1
    return Predictor.from_path(archive(name, work), "reading_comprehension", device)


def load_reader(name: str, work: Path) -> Any:
    import qa_plugins

    return qa_plugins.load(name if name.startswith("hf://") else archive(name, work))


def forget_words() -> None:
    """Every round reads the same rows, and must not find them in the tokenizer's cache."""
    from qa_plugins.data import tokenizers

    tokenizers._CHUNKS.clear()
