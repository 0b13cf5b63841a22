"""QANet's model encoder and output layer (Yu et al. 2018)."""

import torch
from allennlp.common import Lazy
from allennlp.modules import Seq2SeqEncoder
from overrides import override
from torch import nn

from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.encoders.base import PairEncoder, build_encoder
from qa_plugins.modules.heads.base import ExactLinear, Head, SpanLogits
from qa_plugins.modules.pair import Pair


@Head.register("qa_qanet")
class QaNetHead(Head):
    """One encoder, applied three times. Start comes from [M0; M1], and end from [M0; M2].

    An encoder that reads pairs, such as `qa_qanet_xl`, gets the question beside the passage.
    """

    def __init__(
        self,
        input_dim: int,
        question_dim: int,
        encoder: Lazy[Seq2SeqEncoder],
        hidden_dim: int = 128,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self._width = hidden_dim
        self.projection = nn.Linear(input_dim, hidden_dim)
        self.encoder = build_encoder(encoder, hidden_dim)
        if isinstance(self.encoder, PairEncoder):
            self.question_projection = nn.Linear(question_dim, hidden_dim)
        self.start, self.end = (ExactLinear(2 * hidden_dim, 1, bias=False) for _ in range(2))
        self._dropout = Dropout(dropout)

    @override
    def get_output_dim(self) -> int:
        return self._width

    def forward(self, pair: Pair) -> SpanLogits:
        states, passes = self.projection(pair.passage), []
        if isinstance(self.encoder, PairEncoder):
            pair = pair._replace(question=self.question_projection(pair.question))
        for _ in range(3):
            if isinstance(self.encoder, PairEncoder):
                pair = self.encoder.encode_pair(pair._replace(passage=self._dropout(states)))
                states = pair.passage
            else:
                states = self.encoder(self._dropout(states), pair.passage_mask)
            passes.append(states)
        first, second, third = passes
        start = self.start(torch.cat([first, second], -1)).squeeze(-1)
        end = self.end(torch.cat([first, third], -1)).squeeze(-1)
        return SpanLogits(start, end, states)
