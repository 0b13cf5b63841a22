"""BiDAF's similarity and a two-way attention flow (Seo et al. 2017), in QANet's form."""

import torch
from allennlp.common import Lazy
from allennlp.modules import MatrixAttention
from overrides import override
from torch import Tensor, nn

from qa_plugins.modules.interactions.base import Interaction
from qa_plugins.modules.masking import masked_softmax
from qa_plugins.modules.pair import Pair


@MatrixAttention.register("qa_trilinear")
class TrilinearAttention(MatrixAttention):
    """w [x; y; x * y], without ever building a (rows, columns, width) tensor."""

    def __init__(self, input_dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(3, input_dim))
        # It starts as a scaled dot product, so a word attends to its copies from the first step.
        nn.init.constant_(self.weight[2], input_dim**-0.5)

    def forward(self, matrix_1: Tensor, matrix_2: Tensor) -> Tensor:
        """(batch, rows, width) and (batch, columns, width) to (batch, rows, columns)."""
        first, second, product = self.weight.to(matrix_2.dtype)
        return matrix_1 @ (matrix_2 * product + first).mT + (matrix_2 @ second)[:, None]


@Interaction.register("qa_bidaf")
class AttentionFlow(Interaction):
    """[c, a, c * a, c * b], where a attends to the question and b back to the passage."""

    def __init__(
        self, input_dim: int, similarity: Lazy[MatrixAttention] = Lazy(TrilinearAttention)
    ) -> None:
        super().__init__()
        self._width = input_dim
        widths = ("input_dim", "tensor_1_dim", "tensor_2_dim", "matrix_1_dim", "matrix_2_dim")
        self.similarity = similarity.construct(**dict.fromkeys(widths, input_dim))
        self.similarity.attention_title = "Attention flow"

    @override
    def get_output_dim(self) -> int:
        return 4 * self._width

    @override
    def get_question_dim(self) -> int:
        return self._width

    def forward(self, pair: Pair) -> Pair:
        """The passage becomes (batch, length, 4 x input_dim), and the question stays."""
        passage = pair.passage
        scores = self.similarity(passage, pair.question)  # (batch, passage, question)
        to_question = masked_softmax(scores, pair.question_mask[:, None])
        to_passage = masked_softmax(scores.mT, pair.passage_mask[:, None])
        attended = to_question @ pair.question
        returned = to_question @ (to_passage @ passage)
        flow = torch.cat([passage, attended, passage * attended, passage * returned], -1)
        return pair._replace(passage=flow)
