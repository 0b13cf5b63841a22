"""Learning from a teacher's span distributions, which cross tokenizers as character offsets."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
import torch.distributed as dist
from allennlp.common.checks import ConfigurationError
from allennlp.data import DataLoader, DatasetReader, Instance
from allennlp.data.fields import TensorField
from more_itertools import chunked, interleave_longest
from overrides import override

from qa_plugins.answering.reader import Reader, reporting
from qa_plugins.answering.spans import CharSpan, best_spans
from qa_plugins.answering.windows import NO_ANSWER, NO_TARGET, Window
from qa_plugins.backends.opening import opened
from qa_plugins.cache import Store, digest
from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.modules.identity import fingerprint
from qa_plugins.training.loader import WindowLoader, worker
from qa_plugins.training.mixing import Source

# One row for each of the teacher's best spans. A span's score is its log-odds against no answer.
SOFT_LABEL = np.dtype(
    [("context", np.int32), ("start", np.int32), ("end", np.int32), ("score", np.float32)]
)
_SPANS_KEPT = 20
_SAVED_EVERY = 1024  # questions
_CERTAIN = 50.0  # the best span's score, for a teacher that never abstains


@DataLoader.register("qa_distilling")
class DistillingLoader(WindowLoader):
    """Targets are `teacher_weight` parts the teacher's distribution, and the rest the gold span.

    Questions without answers, here or in `unlabelled_data_path`, learn from the teacher alone. So
    do the `neighbours` extra copies of each question, on the paragraphs next to its own. Without
    `teacher_abstains`, the labels alone say whether there is an answer, and the teacher only where.
    """

    def __init__(
        self,
        reader: DatasetReader,
        data_path: str,
        teacher: str,
        teacher_weight: float = 0.7,
        temperature: float = 2.0,
        unlabelled_data_path: str | None = None,
        neighbours: float = 0,
        batch_size: int = 32,
        training: bool = True,
        max_negative_windows: int = 4,
        batches_per_epoch: int | None = None,
        mix: list[Source] | None = None,
        teacher_abstains: bool = True,
    ) -> None:
        if not (0 < teacher_weight <= 1 and temperature > 0 and neighbours >= 0):
            raise ConfigurationError(
                "teacher_weight must be in (0, 1], temperature above 0, and neighbours at least 0"
            )
        self._teacher_weight, self._temperature = teacher_weight, temperature
        self._unlabelled_path, self._neighbours = unlabelled_data_path, neighbours
        self._teacher_abstains = teacher_abstains
        super().__init__(
            reader, data_path, batch_size, training, max_negative_windows, batches_per_epoch, mix
        )
        examples = [windows[0].example for windows in self._questions]
        with torch.random.fork_rng(devices=[]):  # the student starts as it would without a teacher
            self._soft_labels = dict(zip(examples, soft_labels(teacher, examples), strict=True))
        for windows in self._questions:
            if windows[0].example.answers is None:
                for window in windows:  # so that negative windows are capped, as labelled ones are
                    window.target = self._best_place(window) or NO_ANSWER

    @override
    def _read(self, path: str | None) -> list[Example]:
        return read_examples(path or self._data_path, labelled=False)[: self.reader.max_instances]

    @override
    def _examples(self) -> list[Example]:
        examples = super()._examples()
        if self._unlabelled_path:
            examples += read_examples(self._unlabelled_path, labelled=False)
        return [*examples, *with_neighbours(examples, self._neighbours)]

    def _best_place(self, window: Window) -> tuple[int, int] | None:
        for context, start, end, _ in self._soft_labels[window.example][:1].tolist():
            if context == window.context_index:
                return window.covering(start, end)
        return None

    def distribution(self, window: Window) -> np.ndarray:
        """(2, window length): the probabilities of each start and each end."""
        places, scores = [NO_ANSWER], [0.0]
        for context, start, end, score in self._soft_labels[window.example].tolist():
            if context == window.context_index and (place := window.covering(start, end)):
                places.append(place)
                scores.append(score)
        labelled = window.example.answers is not None and window.target != NO_TARGET
        if labelled and not self._teacher_abstains:
            if window.target == NO_ANSWER or len(places) == 1:
                places, scores = [window.target], [0.0]
            else:
                places, scores = places[1:], scores[1:]
        weights = np.exp((np.array(scores) - max(scores)) / self._temperature)
        weights /= weights.sum()
        if labelled:
            places.append(window.target)
            weights = np.append(weights * self._teacher_weight, 1 - self._teacher_weight)
        sides = [
            np.bincount(side, weights, len(window.passage)) for side in zip(*places, strict=True)
        ]
        return np.array(sides, np.float32)

    @override
    def _instance(self, window: Window) -> Instance:
        instance = super()._instance(window)
        instance.add_field("distribution", TensorField(self.distribution(window)))
        return instance


def with_neighbours(examples: Sequence[Example], copies: float) -> Iterator[Example]:
    """Questions, unlabelled, on the passages nearest to their own: `copies` each on average."""
    order = {
        contexts: index
        for index, contexts in enumerate(dict.fromkeys(e.contexts for e in examples))
    }
    passages = list(order)
    for number, example in enumerate(examples):
        own, count = order[example.contexts], int((number + 1) * copies) - int(number * copies)
        near = (own + sign * step for step in range(1, count + 1) for sign in (1, -1))
        for index in [index for index in near if 0 <= index < len(passages)][:count]:
            yield Example(example.question, passages[index], id=example.id, place=example.place)


def soft_labels(teacher: str, examples: Sequence[Example]) -> list[np.ndarray]:
    """Each worker labels its share of the questions, on its own device."""
    rank, workers = worker()
    if workers == 1:
        return _stored_labels(teacher, examples, None)
    device = torch.cuda.current_device() if dist.get_backend() == "nccl" else -1
    shares: list[list[np.ndarray]] = [[]] * workers
    dist.all_gather_object(shares, _stored_labels(teacher, examples[rank::workers], device))
    return list(interleave_longest(*shares))


def _stored_labels(
    teacher: str, examples: Sequence[Example], cuda_device: int | None
) -> list[np.ndarray]:
    """Stored as they are made, so an interrupted run, or another student, does not pay again."""
    with opened(teacher, cuda_device) as (reader, config, _, model, _):
        identity = fingerprint(model, config["dataset_reader"], config["model"])
        store = Store(f"teacher-{identity}", max_gigabytes=50)
        found: list[np.ndarray] = []
        with reporting(reader, "asking the teacher", len(examples), worker()[0] == 0) as bar:
            for group in chunked(examples, _SAVED_EVERY):
                keys = [digest(example.question, *example.contexts) for example in group]
                values = store.fetch(keys, partial(_ask, reader, group))
                found += [np.frombuffer(value, SOFT_LABEL) for value in values]
                bar.n = len(found)  # stored questions count too
    return found


def _ask(reader: Reader, examples: list[Example], chosen: list[int]) -> list[bytes]:
    decode = partial(
        best_spans, length=reader.backend.answer_length, top_k=_SPANS_KEPT, overlapping=True
    )
    answers = []
    for found in reader.read((examples[index] for index in chosen), decode):
        if isinstance(found, BadRow):
            raise InputError(f"the teacher cannot read {found}")
        scores: dict[CharSpan, float] = {}
        for window, spans, _ in found:  # overlapping windows see some spans twice
            for place, score in spans.items():
                scores[place] = max(score + window.log_prior, scores.get(place, -np.inf))
        ranked = sorted(scores.items(), key=lambda item: -item[1])[:_SPANS_KEPT]
        offset = reader.calibration.log_factor
        if ranked and offset == -np.inf:
            offset = ranked[0][1] - _CERTAIN
        rows = [(*place, score - offset) for place, score in ranked]
        answers.append(np.array(rows, SOFT_LABEL).tobytes())
    return answers
