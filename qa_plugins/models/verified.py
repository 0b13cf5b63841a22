"""A span model with report 2's verifier."""

from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.models import Model
from overrides import override
from torch import Tensor

from qa_plugins.models.losses import Targets, span_loss
from qa_plugins.models.scores import Scores
from qa_plugins.models.span import SpanModel
from qa_plugins.modules.heads.base import AttentionPool, ExactLinear
from qa_plugins.modules.heads.pointer import PointerHead
from qa_plugins.modules.pair import Pair


@Model.register("qa_verified")
class VerifiedModel(SpanModel):
    """Adds a classifier for "unanswerable", whose log-odds join the no-answer score.

    It reads the pooled question and the start- and end-weighted passage states. With
    `shares_pool`, the question is the pointer's own t, as in report 2. With `plausible_weight`,
    a second pointer learns where the answer would be if there were one.
    """

    def __init__(
        self,
        verifier_weight: float = 1.0,
        plausible_weight: float = 0.0,
        shares_pool: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._verifier_weight, self._plausible_weight = verifier_weight, plausible_weight
        width = self.head.get_output_dim()
        if shares_pool and not isinstance(getattr(self.head, "pool", None), AttentionPool):
            raise ConfigurationError("shares_pool needs the qa_pointer or qa_pointer_network head")
        self.question_pool = None if shares_pool else AttentionPool(self.question_dim)
        self.verifier = ExactLinear(self.question_dim + 2 * width, 1)
        self.plausible = PointerHead(width, self.question_dim) if plausible_weight else None

    @override
    def _score(self, pair: Pair, targets: Targets | None) -> tuple[Scores, Tensor | None]:
        start, end, states = self.head(pair)
        scores, loss = self._span_scores(start, end, pair.passage_mask, targets)
        pointed = (
            torch.stack([scores.start, scores.end], 1).softmax(-1) @ states
        )  # (batch, 2, width)
        pool = self.question_pool or self.head.pool
        question = pool(pair.question, pair.question_mask)
        doubt = self.verifier(torch.cat([question, pointed.flatten(1)], -1)).squeeze(-1)
        if targets is not None and loss is not None:
            errors = torch.nn.functional.binary_cross_entropy_with_logits(
                doubt, targets.unanswerable, reduction="none"
            )
            loss = loss + self._verifier_weight * targets.mean(errors)
            if self.plausible is not None:
                start, end, _ = self.plausible(pair._replace(passage=states))
                wanted = targets._replace(
                    positions=targets.plausible, weights=targets.plausible[:, 0].sum(1)
                )
                second, _ = self._span_scores(start, end, pair.passage_mask, None)
                loss = loss + self._plausible_weight * span_loss(second.start, second.end, wanted)
        return scores._replace(no_answer=scores.no_answer + doubt), loss
