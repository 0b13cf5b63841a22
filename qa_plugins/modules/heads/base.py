"""The slot that turns the passage's states into start and end scores."""

from typing import NamedTuple

import torch
from allennlp.common import Registrable
from torch import Tensor, nn

from qa_plugins.modules.masking import masked_softmax
from qa_plugins.modules.pair import Pair


class SpanLogits(NamedTuple):
    start: Tensor  # (batch, passage length), fp32 logits
    end: Tensor
    states: Tensor  # (batch, passage length, `get_output_dim()`), for a verifier


class Head(nn.Module, Registrable):
    """Built with `input_dim` and `question_dim`, the widths of the passage and the question."""

    def get_output_dim(self) -> int:
        raise NotImplementedError

    def forward(self, pair: Pair) -> SpanLogits:
        """`pair.passage` is (batch, length, input_dim). Logits at padding may be anything."""
        raise NotImplementedError


class ExactLinear(nn.Linear):
    """Always in fp32: bf16 logits are so coarse that neighbouring spans tie."""

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            return super().forward(inputs.float())


class AttentionPool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """(batch, length, width) to (batch, width)."""
        weights = masked_softmax(self.score(states).mT, mask[:, None])  # (batch, 1, length)
        return (weights @ states).squeeze(1)
