"""The span model over a sieve, whose gates learn from the same targets as its head."""

from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors
from allennlp.models import Model
from overrides import override
from torch import Tensor

from qa_plugins.models.losses import Targets
from qa_plugins.models.scores import Scores
from qa_plugins.models.span import SpanModel
from qa_plugins.modules.embedders.sieve import SieveEmbedder
from qa_plugins.modules.pair import Pair


@Model.register("qa_sieve")
class SieveModel(SpanModel):
    """An answer starts and ends on tokens that every layer read."""

    def __init__(self, gate_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(self.embedder, SieveEmbedder) or self.encoder or self.interaction:
            raise ConfigurationError("the qa_sieve model takes a qa_sieve embedder and a head")
        self._gate_weight = gate_weight

    @override
    def _scores_and_loss(
        self, question: TextFieldTensors, passage: TextFieldTensors, labels: dict[str, Tensor]
    ) -> tuple[Scores, Tensor | None]:
        states, logits, read, kept = self.embedder.prune(passage)
        offered = read[..., :-1]
        pair = Pair(states[:, :1], kept[:, :1], states, kept)
        if not labels:
            return self._score(pair, None)
        targets = Targets.of(kept, self.no_answer_weight, **labels)
        # A dropped answer is the fault of the gate that dropped it, and nothing later can mend it.
        scores, loss = self._score(
            pair, targets._replace(positions=targets.positions * kept[:, None])
        )
        assert loss is not None
        wanted = targets.positions.mean(1)[..., None] * offered
        guessed = logits.masked_fill(~offered, torch.finfo(logits.dtype).min / 2)
        errors = -(wanted * guessed.log_softmax(1)).sum((1, 2))
        return scores, loss + self._gate_weight * targets.mean(errors)
