"""The span model over a sieve, whose gates learn from the same targets as its head."""

from typing import Any

import torch
from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors
from allennlp.models import Model
from allennlp.nn import InitializerApplicator
from overrides import override
from torch import Tensor, nn

from qa_plugins.models.losses import Targets
from qa_plugins.models.scores import Scores
from qa_plugins.models.span import SpanModel
from qa_plugins.modules.embedders.sieve import Pruned, SieveEmbedder
from qa_plugins.modules.pair import Pair
from qa_plugins.modules.relevance import Relevance


@Model.register("qa_sieve")
class SieveModel(SpanModel):
    """An answer starts and ends on tokens that every layer read.

    With `relevance`, a search engine's view of the passage counts in the choice to answer.
    """

    def __init__(
        self,
        gate_weight: float = 0.1,
        relevance: Lazy[Relevance] | None = None,
        initializer: InitializerApplicator | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(self.embedder, SieveEmbedder) or self.encoder or self.interaction:
            raise ConfigurationError("the qa_sieve model takes a qa_sieve embedder and a head")
        self._gate_weight = gate_weight
        self.relevance = None
        if relevance:
            pieces, width = self.embedder.inputs.pieces.weight.shape
            self.relevance = relevance.construct(input_dim=width, vocab_size=pieces)
        if initializer:
            initializer(self)

    @override
    def _scores_and_loss(
        self, question: TextFieldTensors, passage: TextFieldTensors, labels: dict[str, Tensor]
    ) -> tuple[Scores, Tensor | None]:
        pruned = self.embedder.prune(passage)
        states, kept = pruned.states, pruned.kept
        start, end, _ = self.head(Pair(states[:, :1], kept[:, :1], states, kept))
        # While a teacher guides it, the head must not learn to cancel it.
        taught = (
            self.relevance
            if self.training and self.relevance and self.relevance.cross_encoder
            else None
        )
        if self.relevance and not taught:
            half = nn.functional.pad(self.relevance(states[:, 0]) / 2, (0, kept.size(1) - 1))
            start, end = start - half, end - half
        if not labels:
            return self._span_scores(start, end, kept, None)
        targets = Targets.of(kept, self.no_answer_weight, **labels)
        # A dropped answer is the fault of the gate that dropped it, and nothing later can mend it.
        readable = targets._replace(positions=targets.positions * kept[:, None])
        scores, loss = self._span_scores(start, end, kept, readable)
        assert loss is not None
        errors = self._gate_weight * _gate_errors(pruned, targets)
        if taught:
            (pieces,) = passage.values()
            rows = self.embedder.rows(pruned.first_kept)
            errors = errors + taught.errors(states[:, 0], pieces, rows)
        return scores, loss + targets.mean(errors)


def _gate_errors(pruned: Pruned, targets: Targets) -> Tensor:
    offered = pruned.read[..., :-1]
    wanted = targets.positions.mean(1)[..., None] * offered
    guessed = pruned.logits.masked_fill(~offered, torch.finfo(pruned.logits.dtype).min / 2)
    return -(wanted * guessed.log_softmax(1)).sum((1, 2))
