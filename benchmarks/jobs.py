"""A job sets up, then returns a function that does the work once and says how many units it was.

Jobs import what they use, so that a peer's process holds only the peer.
"""

import itertools
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.subjects import (
    HUB_MODEL,
    archive,
    build_trainer,
    device,
    forget_words,
    load_reader,
    rows_of,
    stock_predictor,
)

Work = Callable[[], float]
HUB_ROWS = 256
servers = ExitStack()


def repeated(items: list[Any], size: int) -> Iterator[Any]:
    return itertools.islice(itertools.cycle(items), size)


def train(name: str, work: Path) -> Work:
    trainer = build_trainer(name, work, work / "train.json")
    trainer._checkpointer = None
    count = sum(1 for _ in trainer.data_loader.iter_instances())

    def epoch() -> float:
        trainer._batches_in_epoch_completed = 0
        trainer._train_epoch(0)
        return count

    return epoch


def arithmetic(name: str, work: Path) -> Work:
    """Counts GFLOPs in the products of an epoch, or in one large product if `name` is `limit`."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from qa_plugins.device import compute_dtype

    if name == "limit":
        matrix = torch.randn(2048, 2048, device=device(), dtype=compute_dtype(device()))

        def run() -> Any:
            return [matrix @ matrix for _ in range(16)]
    else:
        run = train(name, work)
    custom = {torch.ops.aten.convolution_backward: _convolution_gradients}
    counter = FlopCounterMode(display=False, custom_mapping=custom)
    # The counter sees neither worker threads, nor replayed graphs, nor these libraries' LSTMs.
    plain = mock.patch("qa_plugins.training.trainer.ReaderTrainer._runner", None)
    with counter, plain, torch.backends.mkldnn.flags(False), torch.backends.cudnn.flags(False):
        run()
    return lambda: run() and counter.get_total_flops() / 1e9


def _convolution_gradients(output: Any, inputs: Any, weight: Any, *options: Any, **_: Any) -> int:
    """From shapes. torch's own count takes a depthwise convolution for a full one."""
    return 2 * output.numel() * weight[1:].numel() * sum(options[-1][:2])


def whole_set(name: str, work: Path) -> Work:
    """Reads all the data, and takes the first step."""

    def start() -> float:
        trainer = build_trainer(name, work, work / "data")
        for batch in trainer.data_loader:
            trainer.batch_outputs(batch, for_training=True)["loss"].backward()
            return 1
        raise ValueError("there is no data")

    return start


def whole_set_again(name: str, work: Path) -> Work:
    """`whole_set`, with the caches that another process filled."""
    command = [sys.executable, "-m", "benchmarks.worker", "whole_set", name, work]
    subprocess.run(command, input=b"\n", check=True, capture_output=True)
    return whole_set(name, work)


def predict(name: str, work: Path) -> Work:
    """From a file to a file, with reading and decoding."""
    source, target, count = work / "rows.jsonl", work / "answers.jsonl", len(rows_of(work))
    if name.startswith("stock-"):
        from allennlp.commands.predict import _PredictManager

        predictor = stock_predictor(name, work)
        return lambda: (
            _PredictManager(predictor, str(source), str(target), 32, False, False).run() or count
        )

    from qa_plugins.answering.outputs import write_jsonl
    from qa_plugins.datasets.reading import read_rows
    from qa_plugins.writing import open_output

    reader = load_reader(name, work)

    def answer() -> float:
        forget_words()
        with open_output(str(target)) as stream:
            write_jsonl(reader.stream(read_rows(str(source))), stream)
        return count

    return answer


def one_question(name: str, work: Path) -> Work:
    rows = rows_of(work)[::8]
    if name.startswith("stock-"):
        predictor = stock_predictor(name, work)
        return lambda: len([predictor.predict_json(row) for row in rows])
    reader = load_reader(name, work)

    def answer() -> float:
        forget_words()
        return len([reader.answer(row["question"], row["passage"]) for row in rows])

    return answer


def serve(name: str, work: Path) -> Work:
    """32 clients, on this machine too, each asking one question at a time. `name` may be
    `file-NAME`, for the same rows through `predict`."""
    from benchmarks.load import ask_all, serving

    rows = random.Random(0).choices(rows_of(work), k=2000)
    reader = load_reader(name.removeprefix("file-"), work)
    if name.startswith("file-"):
        return lambda: len(reader.answer_many(rows))
    expected = reader.answer_many(rows, top_k=5)
    port = servers.enter_context(serving(archive(name, work)))
    return lambda: ask_all(port, rows, expected)


def many_questions(name: str, work: Path) -> Work:
    """By the public API alone, so that an earlier release can run it."""
    reader, rows = load_reader(name, work), rows_of(work)[: 64 if "tinyroberta" in name else None]
    return lambda: len(reader.answer_many(rows))


def long_document(name: str, work: Path, size: int) -> Work:
    """One question on a context of `size` words."""
    reader, rows = load_reader(name, work), rows_of(work)
    words = " ".join(dict.fromkeys(row["passage"] for row in rows)).split()
    context = " ".join(repeated(words, size))
    return lambda: reader.answer(rows[0]["question"], context) and size


def one_passage(name: str, work: Path, size: int) -> Work:
    """`size` questions on a passage of the median length."""
    reader, rows = load_reader(name, work), rows_of(work)
    passage = sorted((row["passage"] for row in rows), key=len)[len(rows) // 2]
    rows = [row | {"passage": passage} for row in repeated(rows, size)]
    return lambda: len(reader.answer_many(rows))


def features(name: str, work: Path) -> Work:
    """Counts the tokens that spaCy tags. `name` is `fresh` or `cached`."""
    from qa_plugins.answering.spacy_pipelines import find_pipeline
    from qa_plugins.answering.tagging import Tagger
    from qa_plugins.data.tokenizers import WordTokenizer

    tagger = Tagger(find_pipeline(os.environ.get("QA_PIPELINE") or "en_core_web_sm"))
    passages, rounds = dict.fromkeys(row["passage"] for row in rows_of(work)), itertools.count()

    def tag() -> float:
        suffix = f" {next(rounds)}" if name == "fresh" else ""
        texts = [WordTokenizer().split(passage + suffix) for passage in passages]
        tagger.tag(texts, remember=True)
        return sum(map(len, texts))

    return tag


def vectors(name: str, work: Path, size: int) -> Work:
    """Reads 300,000 vectors from a GloVe file of `size`. `name` is `fresh` or `cached`."""
    import torch

    from qa_plugins.data.vectors import read_vectors

    path = work / f"glove.{size}.txt"
    if not path.exists():
        numbers = [" ".join(f"{x:.5f}" for x in row) for row in torch.randn(1000, 300).tolist()]
        with path.open("w") as stream:
            stream.writelines(f"w{index} {numbers[index % 1000]}\n" for index in range(size))
    words = {f"w{index}" for index in range(200_000, size, 20)}

    def read() -> float:
        if name == "fresh":
            path.touch()
        return len(read_vectors(str(path), words, 200_000).rows)

    return read


def hub(name: str, work: Path) -> Work:
    """`name` is a reader, or the pipeline's batch size."""
    rows = rows_of(work)[::2][:HUB_ROWS]
    if not name.isdigit():
        reader = load_reader(name, work)
        return lambda: len(reader.answer_many(rows))
    from transformers import pipeline

    answer = pipeline("question-answering", HUB_MODEL)
    questions, contexts = ([row[key] for row in rows] for key in ("question", "passage"))
    options = {"batch_size": int(name), "handle_impossible_answer": True}
    return lambda: len(answer(question=questions, context=contexts, **options))


def transformer_xl(name: str, work: Path) -> Work:
    """Full size with random weights: questions of 12 words, and passages of 140."""
    import torch

    question, passage = (
        torch.randint(267735, (4, length), device=device()) for length in (12, 140)
    )
    if name == "ours":
        from qa_plugins.device import autocast
        from qa_plugins.memory import FreedMemory
        from qa_plugins.modules.preparing import prepare_for_torch
        from qa_plugins.modules.transformer_xl import TransformerXl, XlConfig

        FreedMemory(allowance_gigabytes=0.5)
        network = TransformerXl(XlConfig()).to(device()).eval()
        prepare_for_torch(network)

        def run() -> None:
            with autocast(device()):  # as the embedder does: the question, then the two joined
                network(question), network(torch.cat([question, passage], 1))
    else:
        from transformers import TransfoXLConfig, TransfoXLModel

        # 4.57 calls `type_as(dtype=...)`, which torch has never accepted.
        torch.Tensor.type_as = lambda self, other=None, dtype=None: self.to(dtype or other.dtype)
        network = TransfoXLModel(TransfoXLConfig()).to(device()).eval()

        def run() -> None:
            network(passage, mems=network(question).mems)

    return torch.no_grad()(lambda: run() or len(question))
