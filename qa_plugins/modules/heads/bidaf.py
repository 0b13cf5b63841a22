"""BiDAF's modelling and output layers (Seo et al. 2017)."""

from allennlp.common import Lazy
from allennlp.modules import Seq2SeqEncoder
from overrides import override

from qa_plugins.modules.encoders.base import build_encoder
from qa_plugins.modules.heads.base import ExactLinear, Head, SpanLogits
from qa_plugins.modules.pair import Pair


@Head.register("qa_bidaf")
class BidafHead(Head):
    """Start = linear(attention) + linear(modelling). End is the same after `end_encoder`."""

    def __init__(
        self, input_dim: int, encoder: Lazy[Seq2SeqEncoder], end_encoder: Lazy[Seq2SeqEncoder]
    ) -> None:
        super().__init__()
        self.encoder = build_encoder(encoder, input_dim)
        self.end_encoder = build_encoder(end_encoder, self.encoder.get_output_dim())
        self.from_attention = ExactLinear(input_dim, 2, bias=False)
        self.start = ExactLinear(self.encoder.get_output_dim(), 1, bias=False)
        self.end = ExactLinear(self.end_encoder.get_output_dim(), 1, bias=False)

    @override
    def get_output_dim(self) -> int:
        return self.encoder.get_output_dim()

    def forward(self, pair: Pair) -> SpanLogits:
        modelled = self.encoder(pair.passage, pair.passage_mask)
        for_end = self.end_encoder(modelled, pair.passage_mask)
        start, end = self.from_attention(pair.passage).unbind(-1)
        return SpanLogits(
            start + self.start(modelled).squeeze(-1), end + self.end(for_end).squeeze(-1), modelled
        )
