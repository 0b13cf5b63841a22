"""Report 2's multi-level attention, fusion and self-attention."""

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.modules import MatrixAttention
from overrides import override
from torch import Tensor, nn

from qa_plugins.modules.encoders.lstm import BiLstm
from qa_plugins.modules.interactions.base import Interaction
from qa_plugins.modules.masking import masked_softmax
from qa_plugins.modules.pair import Pair

_THREE_LEVELS = ("Low level", "High level", "Full level")


@MatrixAttention.register("qa_relu")
class ReluAttention(MatrixAttention):
    """ReLU(W1 x) . ReLU(W2 y)"""

    def __init__(self, input_dim: int, hidden_dim: int, title: str | None = None) -> None:
        super().__init__()
        self.attention_title = title
        self.first, self.second = (nn.Linear(input_dim, hidden_dim, bias=False) for _ in range(2))
        # Starting equal makes like states attend to each other from the first step.
        self.second.load_state_dict(self.first.state_dict())

    def forward(self, matrix_1: Tensor, matrix_2: Tensor) -> Tensor:
        """(batch, rows, width) and (batch, columns, width) to (batch, rows, columns)."""
        return self.first(matrix_1).relu() @ self.second(matrix_2).relu().mT


@Interaction.register("qa_fusion")
class MultiLevelFusion(Interaction):
    """The input is `num_levels` equal parts. Each attends both ways, and BiLSTMs fuse them all."""

    def __init__(
        self, input_dim: int, hidden_dim: int = 125, num_levels: int = 3, dropout: float = 0.0
    ) -> None:
        super().__init__()
        if num_levels < 1 or input_dim % num_levels:
            raise ConfigurationError(f"num_levels ({num_levels}) must divide the width {input_dim}")
        self._width = width = 2 * hidden_dim
        titles = [f"Level {number + 1}" for number in range(num_levels)]
        self.levels = nn.ModuleList(
            ReluAttention(input_dim // num_levels, width, title)
            for title in (_THREE_LEVELS if num_levels == 3 else titles)
        )
        self.fusion = BiLstm(2 * input_dim, hidden_dim, dropout=dropout, dropout_across_time=True)
        self.self_similarity = ReluAttention(width, width, "After fusion")
        self.last = BiLstm(2 * width, hidden_dim, dropout=dropout, dropout_across_time=True)

    @override
    def get_output_dim(self) -> int:
        return self._width

    @override
    def get_question_dim(self) -> int:
        return self._width

    def forward(self, pair: Pair) -> Pair:
        """Both sides become (batch, length, 2 x hidden_dim)."""
        questions, passages = [pair.question], [pair.passage]
        parts = (side.chunk(len(self.levels), -1) for side in (pair.question, pair.passage))
        for similarity, question, passage in zip(self.levels, *parts, strict=True):
            scores = similarity(passage, question)  # (batch, passage, question)
            passages.append(masked_softmax(scores, pair.question_mask[:, None]) @ question)
            questions.append(masked_softmax(scores.mT, pair.passage_mask[:, None]) @ passage)
        wide = pair._replace(question=torch.cat(questions, -1), passage=torch.cat(passages, -1))
        joined, mask = wide.join()
        fused = self.fusion(joined, mask)
        attended = masked_softmax(self.self_similarity(fused, fused), mask[:, None]) @ fused
        return pair.split(self.last(torch.cat([fused, attended], -1), mask))
