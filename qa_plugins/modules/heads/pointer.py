"""Report 2's pointer."""

import torch
from overrides import override

from qa_plugins.modules.heads.base import AttentionPool, ExactLinear, Head, SpanLogits
from qa_plugins.modules.pair import Pair


@Head.register("qa_pointer")
class PointerHead(Head):
    """Bilinear scores between each passage state and the attention-pooled question."""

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
