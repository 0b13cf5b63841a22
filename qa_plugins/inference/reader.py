"""The reader behind the Python API, the Predictor and the commands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch

from qa_plugins.data.batching import (
    DEFAULT_BATCH_SIZE,
    look_ahead,
    pools,
    sorted_batches,
    to_tensors,
)
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.data.windows import Window
from qa_plugins.decoding.answers import DEFAULT_THRESHOLD, Answer, Failure, decide
from qa_plugins.decoding.metric import SquadMetric
from qa_plugins.decoding.spans import Evidence, Scores, gather_evidence
from qa_plugins.errors import MAX_TOP_K, InputError
from qa_plugins.lanes import LANES, side_by_side
from qa_plugins.memory import FreedMemory
from qa_plugins.models.span import SpanModel
from qa_plugins.progress import progress
from qa_plugins.squad.examples import BadRow, Example
from qa_plugins.squad.layouts import example_from

Row = Mapping[str, Any] | Example | BadRow


class Reader:
    """Made by `qa_plugins.load`.

    It abstains when `no_answer_probability` is above `no_answer_threshold`: 1 always answers,
    and lower values answer less often.
    """

    def __init__(
        self, model: SpanModel, dataset_reader: SquadReader, batch_size: int = DEFAULT_BATCH_SIZE
    ) -> None:
        if batch_size < 1:
            raise InputError(f"the batch size ({batch_size}) must be at least 1")
        self.model, self.dataset_reader, self.batch_size = model.eval(), dataset_reader, batch_size
        self._freed = FreedMemory(allowance_gigabytes=0.5)
        self.on_progress: Callable[[float], object] | None = None  # gets each batch's questions

    def answer(
        self,
        question: str,
        context: str | Sequence[str],
        *,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> Answer:
        """Answers from one passage, or from the best of several. Raises InputError on bad input."""
        row = {
            "question": question,
            "contexts" if isinstance(context, list | tuple) else "context": context,
        }
        (result,) = self.answer_many([row], top_k=top_k, no_answer_threshold=no_answer_threshold)
        if isinstance(result, Failure):
            raise InputError(result.error)
        return result

    def answer_many(
        self,
        rows: Iterable[Row],
        *,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> list[Answer | Failure]:
        """One result for each row, in order. A bad row gives a Failure in its place."""
        return list(self.stream(rows, top_k=top_k, no_answer_threshold=no_answer_threshold))

    def stream(
        self,
        rows: Iterable[Row],
        *,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> Iterator[Answer | Failure]:
        """`answer_many` for any number of rows: it holds only a few batches of them at a time."""
        if top_k is not None and not 1 <= top_k <= MAX_TOP_K:
            raise InputError(f"top-k ({top_k}) must be from 1 to {MAX_TOP_K:,}")
        check_threshold(no_answer_threshold)
        calibration = self.model.calibration
        return (
            Failure(found.id, str(found))
            if isinstance(found, BadRow)
            else decide(found, calibration, no_answer_threshold, top_k is not None)
            for found in self.evidence(rows, top_k or 1)
        )

    def evidence(self, rows: Iterable[Row], top_k: int = 1) -> Iterator[Evidence | BadRow]:
        """Each row's best spans, in order, before any decision is taken."""
        examples = (row if isinstance(row, Example | BadRow) else example_from(row) for row in rows)
        questions = self.dataset_reader.windows(examples, min(look_ahead(self.batch_size), 512))
        for pool in pools(questions, self.batch_size):
            found: dict[Example, Evidence] = {}
            windows = {each[0].example: each for each in pool if not isinstance(each, BadRow)}
            batches = list(sorted_batches(chain.from_iterable(windows.values()), self.batch_size))
            enough = self.model.device.type == "cpu" and len(batches) >= 2 * LANES
            scored = (side_by_side if enough else map)(self.scores, batches)
            for scores, batch in zip(scored, batches, strict=True):
                gather_evidence(scores, batch, found, self.model.max_answer_length, top_k)
                if self.on_progress:
                    self.on_progress(sum(1 / window.siblings for window in batch))
            yield from (
                each if isinstance(each, BadRow) else found[each[0].example] for each in pool
            )

    @torch.inference_mode()
    def scores(self, windows: list[Window]) -> Scores:
        self._freed.release_if_over()
        instances = [self.dataset_reader.instance(window, labelled=False) for window in windows]
        tensors = to_tensors(instances, self.dataset_reader, self.model.vocab, self.model.device)
        return Scores(**self.model(**tensors))


@contextmanager
def reporting(
    reader: Reader, name: str, total: int | None = None, shown: bool = True
) -> Iterator[Any]:
    """Shows a bar that moves with every batch, since results only come a pool at a time."""
    layout = "{desc}: {n:,.1f} questions [{elapsed}, {rate_fmt}]"
    if total:
        layout = "{l_bar}{bar}| {n:,.0f}/{total:,} [{elapsed}<{remaining}, {rate_fmt}]"
    with progress(None, name, " questions", shown, total=total, bar_format=layout) as bar:
        reader.on_progress = lambda done: bar.update(min(done, total - bar.n) if total else done)
        try:
            yield bar
        finally:
            reader.on_progress = None


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"the no-answer threshold ({threshold}) must be from 0 to 1")


def measure(found: Iterable[Evidence | BadRow]) -> SquadMetric:
    """Scores labelled questions. Every one counts, so one that cannot be read is an error."""
    metric = SquadMetric()
    for each in found:
        if isinstance(each, BadRow):
            raise InputError(str(each))
        metric(each, [gold.text for gold in each.example.answers or ()])
    return metric
