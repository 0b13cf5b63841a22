"""The question's and the passage's states, as they pass from slot to slot."""

from typing import NamedTuple

import torch
from torch import Tensor

from qa_plugins.modules.masking import take_positions


class Pair(NamedTuple):
    question: Tensor  # (batch, question length, width)
    question_mask: Tensor
    passage: Tensor  # (batch, passage length, width); position 0 is the no-answer token
    passage_mask: Tensor

    def join(self) -> tuple[Tensor, Tensor]:
        """One sequence and its mask: the question, then the passage, with no padding between."""
        padded = self.question.size(1)
        both = torch.cat([self.question, self.passage], 1)
        steps = torch.arange(both.size(1), device=both.device)
        lengths = self.question_mask.sum(1, keepdim=True)
        positions = torch.where(steps < lengths, steps, steps - lengths + padded)
        mask = steps < lengths + self.passage_mask.sum(1, keepdim=True)
        return take_positions(both, positions.clamp(max=both.size(1) - 1)), mask

    def split(self, joined: Tensor) -> "Pair":
        """Undoes `join` for new states of the joined sequence."""
        steps = torch.arange(self.passage.size(1), device=joined.device)
        passage = take_positions(joined, self.question_mask.sum(1, keepdim=True) + steps)
        return self._replace(question=joined[:, : self.question.size(1)], passage=passage)
