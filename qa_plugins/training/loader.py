"""The DataLoader: it keeps windows rather than instances, and orders each epoch reproducibly."""

import random
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
import torch.distributed as dist
from allennlp.common.checks import ConfigurationError
from allennlp.data import DataLoader, DatasetReader, Instance, Vocabulary
from overrides import override

from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE, pools
from qa_plugins.answering.windows import NO_ANSWER, NO_TARGET, Window
from qa_plugins.data.batching import (
    shuffled_batches,
    sorted_batches,
    to_device,
    to_tensors,
)
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.memory import collector_paused
from qa_plugins.training.mixing import Source, mixed
from qa_plugins.training.prefetching import prefetched, useful_workers


def worker() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


@DataLoader.register("qa_windows")
class WindowLoader(DataLoader):
    """Without `training`, it gives every window of every question exactly once.

    With it, batches are shuffled, windows with nothing to learn are left out, and a question keeps
    at most `max_negative_windows` that lack its answer. `mix` draws questions from several files.
    """

    def __init__(
        self,
        reader: DatasetReader,
        data_path: str,
        batch_size: int = DEFAULT_BATCH_SIZE,
        training: bool = False,
        max_negative_windows: int = 4,
        batches_per_epoch: int | None = None,
        mix: list[Source] | None = None,
    ) -> None:
        if not isinstance(reader, SquadReader):
            raise ConfigurationError("the qa_windows loader needs the qa_squad dataset reader")
        for name, value in (
            ("batch_size", batch_size),
            ("max_negative_windows", max_negative_windows),
            ("batches_per_epoch", 1 if batches_per_epoch is None else batches_per_epoch),
        ):
            if value < 1:
                raise ConfigurationError(f"{name} ({value}) must be at least 1")
        self.reader, self.batch_size, self.training = reader, batch_size, training
        self._data_path, self._max_negatives = data_path, max_negative_windows
        self._batches_per_epoch, self._mix = batches_per_epoch, mix
        self._seed = torch.initial_seed()
        self._epoch = self._skip = 0
        self._vocab: Vocabulary | None = None
        self._device = torch.device("cpu")
        self._questions = reader.labelled_windows(self._examples(), data_path)
        self._length: dict[bool, int] = {}

    def _examples(self) -> list[Example]:
        return mixed(self._mix, self._read, self._seed) if self._mix else self._read(None)

    def _read(self, path: str | None) -> list[Example]:
        return read_examples(path or self._data_path)[: self.reader.max_instances]

    def _instance(self, window: Window) -> Instance:
        return self.reader.instance(window)

    def _to_learn_from(self, windows: list[Window], generator: random.Random) -> list[Window]:
        negatives = [window for window in windows if window.target == NO_ANSWER]
        if len(negatives) > self._max_negatives:
            # The windows most like the question teach the most. The rest differ each epoch.
            negatives.sort(key=lambda window: -window.log_prior)
            hard = (self._max_negatives + 1) // 2
            negatives[hard:] = generator.sample(negatives[hard:], self._max_negatives - hard)
        return [each for each in windows if each.target not in (NO_ANSWER, NO_TARGET)] + negatives

    @collector_paused()
    def _batches(self) -> list[list[Window]]:
        rank, workers = worker()
        if not self.training:
            mine = pools(self._questions[rank::workers], self.batch_size)
            return [b for pool in mine for b in sorted_batches(chain(*pool), self.batch_size)]
        generator = random.Random(f"{self._seed} {self._epoch}")
        usable = [w for windows in self._questions for w in self._to_learn_from(windows, generator)]
        if not usable:
            raise InputError(f"{self._data_path}: no answer could be found in its passage")
        batches = shuffled_batches(usable, self.batch_size, generator)
        # All workers take as many steps, so up to workers - 1 batches come twice.
        steps = self._batches_per_epoch or -(-len(batches) // workers)
        return [batches[(step * workers + rank) % len(batches)] for step in range(steps)]

    def usual_answer_length(self) -> int:
        """In units, of all but the longest hundredth of the labelled answers."""
        lengths = [
            window.units_in(window.target)
            for window in chain.from_iterable(self._questions)
            if window.target not in (NO_ANSWER, NO_TARGET)
        ]
        return sorted(lengths)[len(lengths) * 99 // 100] if lengths else 0

    def start_at(self, epoch: int, batches_done: int) -> None:
        self._epoch, self._skip = epoch, batches_done

    @override
    def __len__(self) -> int:
        if self.training not in self._length:
            self._length[self.training] = len(self._batches())
        return self._length[self.training]

    @override
    def __iter__(self) -> Iterator[dict[str, Any]]:
        batches = self._batches()[self._skip :]
        self.start_at(self._epoch + 1, 0)
        made = prefetched(self._tensors, batches, useful_workers(self._device, len(batches)))
        for tensors, windows in zip(made, batches, strict=True):
            yield to_device(tensors, self._device) | {"metadata": windows}

    def _tensors(self, windows: list[Window]) -> dict[str, Any]:
        instances = [self._instance(window) for window in windows]
        tensors = to_tensors(instances, self.reader, self._vocab, torch.device("cpu"))
        del tensors["metadata"]
        return tensors

    @override
    def iter_instances(self) -> Iterator[Instance]:
        for windows in self._questions:
            for instance in (self.reader.instance(window, labelled=False) for window in windows):
                self.reader.apply_token_indexers(instance)
                yield instance

    @override
    def index_with(self, vocab: Vocabulary) -> None:
        self._vocab = vocab

    @override
    def set_target_device(self, device: torch.device) -> None:
        self._device = device
