"""Heads that point into the passage with the attention-pooled question, t."""

import torch
from overrides import override
from torch import Tensor, nn

from qa_plugins.modules.heads.base import AttentionPool, ExactLinear, Head, SpanLogits
from qa_plugins.modules.masking import masked_softmax
from qa_plugins.modules.pair import Pair


@Head.register("qa_pointer")
class PointerHead(Head):
    """Bilinear scores between each passage state and t, as in U-Net (Sun et al., 2018)."""

    def __init__(self, input_dim: int, question_dim: int) -> None:
        super().__init__()
        self._width = input_dim
        self.pool = AttentionPool(question_dim)
        self.queries = ExactLinear(question_dim, 2 * input_dim)

    @override
    def get_output_dim(self) -> int:
        return self._width

    def forward(self, pair: Pair) -> SpanLogits:
        queries = self.queries(self.pool(pair.question, pair.question_mask)).unflatten(-1, (2, -1))
        with torch.autocast(queries.device.type, enabled=False):
            start, end = (queries @ pair.passage.float().mT).unbind(1)
        return SpanLogits(start, end, pair.passage)


@Head.register("qa_pointer_network")
class PointerNetworkHead(Head):
    """The classic pointer network (Vinyals et al., 2015), run for two steps from t.

    Each step scores v . tanh(W passage + U query). Between them, a GRU updates the query from
    the start-weighted passage.
    """

    def __init__(self, input_dim: int, question_dim: int, hidden_dim: int = 125) -> None:
        super().__init__()
        self.pool = AttentionPool(question_dim)
        self.keys = nn.Linear(input_dim, hidden_dim)
        self.query = nn.Linear(question_dim, hidden_dim, bias=False)
        self.score = ExactLinear(hidden_dim, 1, bias=False)
        self.cell = nn.GRUCell(input_dim, question_dim)

    @override
    def get_output_dim(self) -> int:
        return self.keys.in_features

    def forward(self, pair: Pair) -> SpanLogits:
        keys, query = self.keys(pair.passage), self.pool(pair.question, pair.question_mask)
        start = self._point(keys, query)
        weights = masked_softmax(start, pair.passage_mask)[:, None]  # (batch, 1, length)
        query = self.cell((weights @ pair.passage)[:, 0].float(), query.float())
        return SpanLogits(start, self._point(keys, query), pair.passage)

    def _point(self, keys: Tensor, query: Tensor) -> Tensor:
        return self.score((keys + self.query(query)[:, None]).tanh())[..., 0]
