"""How an encoder is built, and how it is applied to a question and its passage."""

from allennlp.common import Lazy
from allennlp.modules import Seq2SeqEncoder
from overrides import override
from torch import Tensor

from qa_plugins.modules.pair import Pair


class Encoder(Seq2SeqEncoder):
    def __init__(self, input_dim: int, output_dim: int) -> None:
        super().__init__()
        self._input_dim, self._output_dim = input_dim, output_dim

    @override
    def get_input_dim(self) -> int:
        return self._input_dim

    @override
    def get_output_dim(self) -> int:
        return self._output_dim

    @override
    def is_bidirectional(self) -> bool:
        return False  # in AllenNLP's sense: that the output's halves are the two directions


class PairEncoder(Encoder):
    """An encoder in which the passage sees the question."""

    def encode_pair(self, pair: Pair) -> Pair:
        raise NotImplementedError


def build_encoder(encoder: Lazy[Seq2SeqEncoder], width: int) -> Seq2SeqEncoder:
    """Stock encoders name their input's width in two ways, and each takes the one it knows."""
    return encoder.construct(input_dim=width, input_size=width)


def encode_pair(encoder: Seq2SeqEncoder, pair: Pair) -> Pair:
    if isinstance(encoder, PairEncoder):
        return encoder.encode_pair(pair)
    return pair._replace(
        question=encoder(pair.question, pair.question_mask),
        passage=encoder(pair.passage, pair.passage_mask),
    )


@Seq2SeqEncoder.register("qa_joint")
class JointEncoder(PairEncoder):
    """Runs any encoder over question, no-answer token and passage as one sequence."""

    def __init__(self, input_dim: int, encoder: Lazy[Seq2SeqEncoder]) -> None:
        inner = build_encoder(encoder, input_dim)
        super().__init__(input_dim, inner.get_output_dim())
        self.encoder = inner

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(inputs, mask)

    @override
    def encode_pair(self, pair: Pair) -> Pair:
        return pair.split(self.encoder(*pair.join()))
