"""What every model ends in."""

from typing import NamedTuple

from torch import Tensor

from qa_plugins.answering.spans import Logits


class Scores(NamedTuple):
    """A batch of `Logits`."""

    start: Tensor  # (batch, passage length)
    end: Tensor
    no_answer: Tensor  # (batch,)

    def rows(self) -> list[Logits]:
        start, end, no_answer = (each.detach().float().cpu().numpy() for each in self)
        return list(map(Logits, start, end, no_answer.tolist()))
