"""Guesses where the answer lies, so that a transformer's next layer can skip the rest."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from qa_plugins.modules.heads.base import ExactLinear
from qa_plugins.modules.masking import mask_bias
from qa_plugins.modules.rows import PaddedRows

_WIDTH = 32
_NEAR, _FAR = 6.0, 16.0  # a token's weight falls by e over this many pieces
_SENTENCE_GAP = 10  # a full stop counts as this many more
_HORIZON = 150  # weights fall no further, since processors are slow on denormal numbers


class GateFeatures(NamedTuple):
    """What the pieces alone say. Each is (batch, length), but for the last two."""

    question: Tensor
    passage: Tensor
    matches: Tensor  # the piece is on the other side too
    near: Tensor  # (batch, length, length): weights of the tokens around each one
    far: Tensor

    @classmethod
    def of(cls, ids: Tensor, mask: Tensor, types: Tensor, full_stop: int) -> "GateFeatures":
        """For BERT's layout: a first token, the question, a separator, the passage, another."""
        second = types > 0
        others = (ids[:, :, None] == ids[:, None]) & (second[:, :, None] != second[:, None])
        stops = ids == full_stop
        places = (1.0 + _SENTENCE_GAP * stops).cumsum(1) - _SENTENCE_GAP * stops
        distances = (places[:, :, None] - places[:, None]).abs_().clamp_(max=_HORIZON)
        near, far = ((distances / -reach).exp_().div_(2 * reach) for reach in (_NEAR, _FAR))
        passage = second & nn.functional.pad(mask[:, 1:], (0, 1))
        return cls(mask & ~second, passage, others.any(-1) & mask, near, far)

    def narrowed(self, rows: PaddedRows) -> "GateFeatures":
        # They are symmetric, and ONNX Runtime picks rows far faster than columns.
        square = (rows.narrow(rows.narrow(each).mT) for each in self[3:])
        return GateFeatures(*map(rows.narrow, self[:3]), *square)


class Gate(nn.Module):
    """About a hundredth of a transformer layer's arithmetic."""

    def __init__(self, input_dim: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(input_dim, _WIDTH)
        self.token = nn.Linear(3 * _WIDTH, _WIDTH)
        self.around = nn.Linear(3 * _WIDTH, _WIDTH)
        self.score = ExactLinear(_WIDTH, 2)

    def forward(self, states: Tensor, rows: PaddedRows, features: GateFeatures) -> Tensor:
        """(batch, length): logits of the answer's place, where position 0 is no answer."""
        own = rows.spread(self.narrow(states))
        asked = (features.question / features.question.sum(1, keepdim=True))[:, None] @ own
        own = self.token(
            torch.cat([own, own * features.matches[..., None], own * asked], -1)
        ).relu()
        open_ = features.passage & rows.mask
        heard = own * open_[..., None]
        seen = torch.cat([own, features.near @ heard, features.far @ heard], -1)
        here, nowhere = self.score(self.around(seen).relu()).unbind(-1)
        return torch.cat([nowhere[:, :1], (here + mask_bias(open_, here.dtype))[:, 1:]], 1)


@torch.no_grad()
def keep_mask(logits: Tensor, features: GateFeatures, threshold: Tensor | float) -> Tensor:
    """Tokens around which the answer's chance, for each piece, is at least `threshold`.

    The question always stays, and so does the likeliest stretch of the passage.
    """
    chances = logits.softmax(-1) * features.passage
    with torch.autocast(logits.device.type, enabled=False):
        density = (features.near @ chances[..., None])[..., 0] * features.passage
    return ~features.passage | (density >= (density.amax(1, keepdim=True) / 2).clamp(max=threshold))
