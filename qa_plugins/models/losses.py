"""Training targets as distributions over positions, so gold and teacher labels share one loss."""

from typing import NamedTuple

import torch
from torch import Tensor


def _one_hot(span: Tensor, mask: Tensor) -> Tensor:
    """(batch, 2, length). A row with no target, whose span is -1, is all zero."""
    return (span[..., None] == torch.arange(mask.size(1), device=mask.device)).float()


class Targets(NamedTuple):
    positions: Tensor  # (batch, 2, passage length): start and end distributions
    weights: Tensor  # (batch,); 0 where there is nothing to learn
    plausible: Tensor  # like `positions`

    @classmethod
    def of(
        cls,
        mask: Tensor,
        no_answer_weight: float,
        span: Tensor,
        plausible_span: Tensor,
        more_spans: Tensor | None = None,
        distribution: Tensor | None = None,
    ) -> "Targets":
        if distribution is None:
            positions = _one_hot(span, mask)
            if more_spans is not None:  # (batch, spans, 2); all labelled spans share the target
                positions = positions + _one_hot(more_spans, mask).sum(1)
                positions = positions / positions.sum(-1, keepdim=True).clamp(min=1)
        else:
            positions = torch.nn.functional.pad(
                distribution, (0, mask.size(1) - distribution.size(2))
            )
        weights = positions[:, 0].sum(1) + (no_answer_weight - 1) * positions[:, 0, 0]
        return cls(positions, weights, _one_hot(plausible_span, mask))

    @property
    def unanswerable(self) -> Tensor:
        return self.positions[:, 0, 0]

    def mean(self, losses: Tensor) -> Tensor:
        """Over all rows, so that micro-batches add up to their batch."""
        return (losses * self.weights).mean()


def span_loss(start: Tensor, end: Tensor, targets: Targets) -> Tensor:
    """The start's cross-entropy plus the end's."""
    log_probabilities = torch.stack([start, end], 1).log_softmax(-1)
    return targets.mean(-(targets.positions * log_probabilities).sum((1, 2)))
