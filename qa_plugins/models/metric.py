"""The Metric that validation scores with."""

from itertools import chain
from typing import Any

import torch.distributed as dist
from allennlp.training.metrics import Metric
from overrides import override

from qa_plugins.answering.evaluation import Evaluation


@Metric.register("qa_squad")
class SquadMetric(Evaluation, Metric):
    """Call it once for each question. Workers exchange nothing until the questions are needed."""

    @override
    def reset(self) -> None:
        super().reset()
        self._gathered = False

    @override
    def gather(self) -> None:
        if dist.is_initialized() and not self._gathered:
            parts: list[Any] = [None] * dist.get_world_size()
            dist.all_gather_object(parts, (self._features, self._outcomes))
            self._features, self._outcomes = (
                list(chain(*side)) for side in zip(*parts, strict=True)
            )
            self._gathered = True
