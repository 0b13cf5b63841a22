"""The Metric that validation scores with."""

from itertools import chain
from typing import Any

import torch.distributed as dist
from allennlp.training.metrics import Metric
from overrides import override

from qa_plugins.answering.evaluation import Evaluation
from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.spans import WindowSpans
from qa_plugins.datasets.examples import Example


@Metric.register("qa_squad")
class SquadMetric(Evaluation, Metric):
    """Workers exchange nothing until the questions are needed."""

    @override
    def reset(self) -> None:
        super().reset()
        self._gathered = False
        self._unfinished: dict[Example, list[WindowSpans]] = {}

    def add_window(self, spans: WindowSpans) -> None:
        """A question is scored once all its windows have come."""
        found = self._unfinished.setdefault(spans.window.example, [])
        found.append(spans)
        if len(found) == spans.window.siblings:
            self._finish(spans.window.example)

    def finish_questions(self) -> None:
        """A loader's limit can cut a question's windows short."""
        for example in list(self._unfinished):
            self._finish(example)

    def _finish(self, example: Example) -> None:
        golds = [gold.text for gold in example.answers or ()]
        self(NBest.of(self._unfinished.pop(example)), golds)

    @override
    def gather(self) -> None:
        if dist.is_initialized() and not self._gathered:
            parts: list[Any] = [None] * dist.get_world_size()
            dist.all_gather_object(parts, (self._features, self._outcomes))
            self._features, self._outcomes = (
                list(chain(*side)) for side in zip(*parts, strict=True)
            )
            self._gathered = True
