"""One side of a comparison, in a process of its own.

A job sets up, then returns a function that does the work once and says how many units it was.
The process times that function each time that it reads a line.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

Work = Callable[[], float]
HUB_MODEL = "deepset/tinyroberta-squad2"
HUB_ROWS = 128
_servers = ExitStack()


def _rows(work: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (work / "rows.jsonl").read_text().splitlines()]


def _trainer(name: str, work: Path, data: Path) -> Any:
    from allennlp.commands.train import TrainModel

    from benchmarks.configs import config

    folder = tempfile.mkdtemp(dir=work)
    return TrainModel.from_params(
        config(name, work, data), serialization_dir=folder, local_rank=0
    ).trainer


def train(name: str, work: Path) -> Work:
    trainer = _trainer(name, work, work / "train.json")
    trainer._checkpointer = None
    count = sum(1 for _ in trainer.data_loader.iter_instances())

    def epoch() -> float:
        trainer._batches_in_epoch_completed = 0
        trainer._train_epoch(0)
        return count

    return epoch


def whole_set(name: str, work: Path) -> Work:
    """Reads all the data, and takes the first step."""

    def start() -> float:
        trainer = _trainer(name, work, work / "data")
        for batch in trainer.data_loader:
            trainer.batch_outputs(batch, for_training=True)["loss"].backward()
            return 1
        raise ValueError("there is no data")

    return start


def _archive(name: str, work: Path) -> Path:
    """Speed does not depend on the weights, so they are untrained."""
    from allennlp.models import archive_model

    from benchmarks.configs import config

    folder = work / name.replace("/", "-")
    if not folder.exists():
        trainer = _trainer(name, work, work / "train.json")
        Path(trainer._serialization_dir).rename(folder)
        torch.save(trainer.model.state_dict(), folder / "best.th")
        config(name, work, work / "train.json").to_file(str(folder / "config.json"))
        archive_model(folder)
    return folder / "model.tar.gz"


def _stock_predictor(name: str, work: Path) -> Any:
    from allennlp.predictors import Predictor

    device = 0 if torch.cuda.is_available() else -1
    return Predictor.from_path(_archive(name, work), "reading_comprehension", device)


def _reader(name: str, work: Path) -> Any:
    import qa_plugins

    return qa_plugins.load(name if name.startswith("hf://") else _archive(name, work))


def _forget_words() -> None:
    """Every round reads the same rows, and must not find them in the tokenizer's cache."""
    from qa_plugins.data import tokenizers

    tokenizers._CHUNKS.clear()


def predict(name: str, work: Path) -> Work:
    """From a file to a file, with reading and decoding."""
    source, target, count = work / "rows.jsonl", work / "answers.jsonl", len(_rows(work))
    if name.startswith("stock-"):
        from allennlp.commands.predict import _PredictManager

        predictor = _stock_predictor(name, work)
        return lambda: (
            _PredictManager(predictor, str(source), str(target), 32, False, False).run() or count
        )

    from qa_plugins.inference.outputs import open_output, write_jsonl
    from qa_plugins.squad.reading import read_rows

    reader = _reader(name, work)

    def answer() -> float:
        _forget_words()
        with open_output(str(target)) as stream:
            write_jsonl(reader.stream(read_rows(str(source))), stream)
        return count

    return answer


def one_question(name: str, work: Path) -> Work:
    rows = _rows(work)[::8]
    if name.startswith("stock-"):
        predictor = _stock_predictor(name, work)
        return lambda: len([predictor.predict_json(row) for row in rows])
    reader = _reader(name, work)

    def answer() -> float:
        _forget_words()
        return len([reader.answer(row["question"], row["passage"]) for row in rows])

    return answer


def first_answer(name: str, work: Path) -> Work:
    command = [
        sys.executable,
        "-m",
        "allennlp",
        "predict",
        _archive(name, work),
        work / "one.jsonl",
    ]
    command += ["--predictor", "reading_comprehension"] * name.startswith("stock-")
    return lambda: subprocess.run(command, check=True, capture_output=True) and 1


def serve(name: str, work: Path) -> Work:
    """32 clients, on this machine too, each asking one question at a time. `name` may be
    `file-NAME`, for the same rows through `predict`."""
    from benchmarks.load import ask_all, serving

    rows = random.Random(0).choices(_rows(work), k=2000)
    reader = _reader(name.removeprefix("file-"), work)
    if name.startswith("file-"):
        return lambda: len(reader.answer_many(rows))
    expected = reader.answer_many(rows, top_k=5)
    port = _servers.enter_context(serving(_archive(name, work)))
    return lambda: ask_all(port, rows, expected)


def long_document(name: str, work: Path) -> Work:
    """Counts thousands of words."""
    reader, rows = _reader(name, work), _rows(work)
    context = "\n\n".join(dict.fromkeys(row["passage"] for row in rows)) * 16
    return lambda: reader.answer(rows[0]["question"], context) and len(context.split()) / 1000


def hub(name: str, work: Path) -> Work:
    """`name` is `ours`, or the pipeline's batch size."""
    rows = _rows(work)[:HUB_ROWS]
    if name == "ours":
        reader = _reader(f"hf://{HUB_MODEL}", work)
        return lambda: len(reader.answer_many(rows))
    from transformers import pipeline

    answer = pipeline("question-answering", HUB_MODEL)
    questions, contexts = ([row[key] for row in rows] for key in ("question", "passage"))
    options = {"batch_size": int(name), "handle_impossible_answer": True}
    return lambda: len(answer(question=questions, context=contexts, **options))


def transformer_xl(name: str, work: Path) -> Work:
    """Full size with random weights: questions of 12 words, and passages of 140."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    question, passage = (torch.randint(267735, (4, length), device=device) for length in (12, 140))
    if name == "ours":
        from qa_plugins.device import autocast
        from qa_plugins.memory import FreedMemory
        from qa_plugins.modules.linear import pack_linear_layers
        from qa_plugins.modules.transformer_xl import TransformerXl, XlConfig

        FreedMemory(allowance_gigabytes=0.5)
        network = TransformerXl(XlConfig()).to(device).eval()
        pack_linear_layers(network)

        def run() -> None:
            with autocast(device):  # as the embedder does: the question, then the two joined
                network(question), network(torch.cat([question, passage], 1))
    else:
        from transformers import TransfoXLConfig, TransfoXLModel

        # 4.57 calls `type_as(dtype=...)`, which torch has never accepted.
        torch.Tensor.type_as = lambda self, other=None, dtype=None: self.to(dtype or other.dtype)
        network = TransfoXLModel(TransfoXLConfig()).to(device).eval()

        def run() -> None:
            network(passage, mems=network(question).mems)

    return torch.no_grad()(lambda: run() or len(question))


def main(job: str, name: str, work: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the libraries print
    run = globals()[job](name, Path(work))
    for _ in sys.stdin:
        started = time.perf_counter()
        units = run()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        print(json.dumps([units, time.perf_counter() - started]), file=replies)


if __name__ == "__main__":
    with _servers:
        main(*sys.argv[1:])
