"""The span model: embed, encode, interact, point."""

import torch
from allennlp.common import Lazy
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Seq2SeqEncoder, TextFieldEmbedder
from allennlp.nn import InitializerApplicator, RegularizerApplicator
from allennlp.nn.util import get_text_field_mask
from torch import Tensor

from qa_plugins.answering.windows import Window
from qa_plugins.device import autocast
from qa_plugins.models.calibrated import CalibratedModel
from qa_plugins.models.losses import Targets, span_loss
from qa_plugins.models.scores import Scores
from qa_plugins.modules.encoders.base import build_encoder, encode_pair
from qa_plugins.modules.heads.base import Head
from qa_plugins.modules.interactions.base import Interaction
from qa_plugins.modules.masking import mask_bias
from qa_plugins.modules.pair import Pair


@Model.register("qa_span")
class SpanModel(CalibratedModel):
    """Each slot is handed the width of the one before it.

    The experiments fill them as BiDAF (Seo et al. 2017), QANet (Yu et al. 2018) or BERT's reader
    (Devlin et al. 2019). As in the last, position 0 stands for no answer.

    Without an `interaction`, the embedder must read the question and the passage together, as a
    transformer does. `no_answer_factor` fixes s, which is otherwise fitted on validation data.
    `no_answer_weight` scales the loss of unanswerable windows. `max_answer_length` is a hard
    cap; without it, training finds the usual length in its data, and a clear answer may be longer.
    """

    default_predictor = "qa_reader"

    def __init__(
        self,
        vocab: Vocabulary,
        embedder: TextFieldEmbedder,
        head: Lazy[Head],
        encoder: Lazy[Seq2SeqEncoder] | None = None,
        interaction: Lazy[Interaction] | None = None,
        max_answer_length: int | None = None,
        abstains: bool = True,
        no_answer_factor: float | None = None,
        no_answer_weight: float = 1.0,
        initializer: InitializerApplicator | None = None,
        regularizer: RegularizerApplicator | None = None,
        serialization_dir: str | None = None,
    ) -> None:
        super().__init__(
            vocab, max_answer_length, abstains, no_answer_factor, regularizer, serialization_dir
        )
        self.no_answer_weight = no_answer_weight
        self.embedder = embedder
        self.encoder = build_encoder(encoder, embedder.get_output_dim()) if encoder else None
        width = (self.encoder or embedder).get_output_dim()
        self.interaction = interaction.construct(input_dim=width) if interaction else None
        self.question_dim = self.interaction.get_question_dim() if self.interaction else width
        width = self.interaction.get_output_dim() if self.interaction else width
        self.head = head.construct(input_dim=width, question_dim=self.question_dim)
        if initializer:
            initializer(self)

    def forward(
        self,
        question: TextFieldTensors,
        passage: TextFieldTensors,
        metadata: list[Window] | None = None,
        **labels: Tensor,
    ) -> dict[str, Tensor]:
        """Gives `start` and `end` logits, (batch, passage length), and `no_answer`, (batch,).

        `labels` are the dataset reader's other fields. With them it also gives `loss`.
        """
        with autocast(self.device):
            scores, loss = self.scores(question, passage, **labels)
        if labels and metadata and not self.training:
            self.record(scores, metadata)
        return scores._asdict() | ({} if loss is None else {"loss": loss})

    def scores(
        self, question: TextFieldTensors, passage: TextFieldTensors, **labels: Tensor
    ) -> tuple[Scores, Tensor | None]:
        """The network alone, and its loss if there are labels."""
        scores, loss = self._scores_and_loss(question, passage, labels)
        if not self.abstains:  # position 0 was never trained, so it is no yardstick
            scores = scores._replace(no_answer=torch.zeros_like(scores.no_answer))
        return scores, loss

    def _scores_and_loss(
        self, question: TextFieldTensors, passage: TextFieldTensors, labels: dict[str, Tensor]
    ) -> tuple[Scores, Tensor | None]:
        pair = self._read(question, passage)
        targets = Targets.of(pair.passage_mask, self.no_answer_weight, **labels) if labels else None
        return self._score(pair, targets)

    def _read(self, question: TextFieldTensors, passage: TextFieldTensors) -> Pair:
        states, mask = self.embedder(passage), get_text_field_mask(passage)
        if self.interaction is None:  # the first state has seen the question, and stands for it
            states = self.encoder(states, mask) if self.encoder else states
            return Pair(states[:, :1], mask[:, :1], states, mask)
        pair = Pair(self.embedder(question), get_text_field_mask(question), states, mask)
        return self.interaction(encode_pair(self.encoder, pair) if self.encoder else pair)

    def _score(self, pair: Pair, targets: Targets | None) -> tuple[Scores, Tensor | None]:
        start, end, _ = self.head(pair)
        return self._span_scores(start, end, pair.passage_mask, targets)

    @staticmethod
    def _span_scores(
        start: Tensor, end: Tensor, mask: Tensor, targets: Targets | None
    ) -> tuple[Scores, Tensor | None]:
        bias = mask_bias(mask, torch.float32)
        start, end = start + bias, end + bias
        loss = None if targets is None else span_loss(start, end, targets)
        return Scores(start, end, start[:, 0] + end[:, 0]), loss
