"""The moving average of the weights."""

import torch
from allennlp.training.moving_average import ExponentialMovingAverage, MovingAverage
from overrides import override


@MovingAverage.register("qa_exponential")
class FusedMovingAverage(ExponentialMovingAverage):
    """The stock average, with decay min(`decay`, (1 + n) / (10 + n)), updated in one call."""

    @override
    def apply(self, num_updates: int | None = None) -> None:
        decay = self._decay
        if num_updates is not None:
            decay = min(decay, (self._numerator + num_updates) / (self._denominator + num_updates))
        weights = [parameter.data for _, parameter in self._parameters]
        torch._foreach_lerp_(list(self._shadows.values()), weights, 1 - decay)

    @override
    def state_dict(self) -> dict[str, object]:
        return {"shadows": self._shadows}
