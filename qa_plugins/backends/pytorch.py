"""Runs a SpanModel in torch, on a CPU or a GPU."""

from collections.abc import Iterator, Sequence

import torch

from qa_plugins.answering.calibration import Calibration
from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.spans import AnswerLength, Logits
from qa_plugins.answering.windows import Window
from qa_plugins.data.batching import sorted_batches, to_tensors
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.memory import FreedMemory
from qa_plugins.models.scores import Scores
from qa_plugins.models.span import SpanModel
from qa_plugins.modules.preparing import prepare_for_torch
from qa_plugins.threads import WORKER_THREADS, side_by_side


class TorchBackend:
    def __init__(self, model: SpanModel, dataset_reader: SquadReader) -> None:
        self.model, self.dataset_reader = model.eval(), dataset_reader
        prepare_for_torch(model)
        self._freed = FreedMemory(allowance_gigabytes=0.5)

    @property
    def calibration(self) -> Calibration:
        return self.model.calibration

    @property
    def answer_length(self) -> AnswerLength:
        return self.model.answer_length

    def logits(self, windows: Sequence[Window], batch_size: int) -> Iterator[tuple[Window, Logits]]:
        batches = list(sorted_batches(windows, batch_size))
        enough = self.model.device.type == "cpu" and len(batches) >= 2 * WORKER_THREADS
        scored = (side_by_side if enough else map)(self.scores, batches)
        for batch, scores in zip(batches, scored, strict=True):
            yield from zip(batch, scores.rows(), strict=True)

    @torch.inference_mode()
    def scores(self, windows: list[Window]) -> Scores:
        self._freed.release_if_over()
        instances = [self.dataset_reader.instance(window, labelled=False) for window in windows]
        tensors = to_tensors(instances, self.dataset_reader, self.model.vocab, self.model.device)
        return Scores(**self.model(**tensors))


def torch_reader(
    model: SpanModel, dataset_reader: SquadReader, batch_size: int = DEFAULT_BATCH_SIZE
) -> Reader:
    return Reader(TorchBackend(model, dataset_reader), dataset_reader.windower, batch_size)
