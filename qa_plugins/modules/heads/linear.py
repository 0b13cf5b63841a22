"""A transformer reader's output layer."""

import torch
from overrides import override

from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.data.pretrained import from_pretrained
from qa_plugins.errors import InputError
from qa_plugins.modules.heads.base import ExactLinear, Head, SpanLogits
from qa_plugins.modules.pair import Pair


@Head.register("qa_linear")
class LinearHead(Head):
    """It starts from the trained head of `model_name`, if that is given."""

    def __init__(
        self, input_dim: int, model_name: str | None = None, serialization_dir: str | None = None
    ) -> None:
        super().__init__()
        self.scores = ExactLinear(input_dim, 2)
        torch.nn.init.normal_(self.scores.weight, std=0.02)
        if model_name is not None and not weights_are_stored(serialization_dir):
            self.scores.load_state_dict(_trained_head(model_name).state_dict())

    @override
    def get_output_dim(self) -> int:
        return self.scores.in_features

    def forward(self, pair: Pair) -> SpanLogits:
        start, end = self.scores(pair.passage).unbind(-1)
        return SpanLogits(start, end, pair.passage)


def _trained_head(model_name: str) -> torch.nn.Module:
    from transformers import AutoModelForQuestionAnswering

    model, report = from_pretrained(
        AutoModelForQuestionAnswering,
        model_name,
        output_loading_info=True,
        attn_implementation="eager",
    )
    if not hasattr(model, "qa_outputs") or "qa_outputs.weight" in report["missing_keys"]:
        raise InputError(
            f"{model_name} has no trained question answering head, so its answers would be random. "
            f"Train one with: QA_ENCODER={model_name} allennlp train transformer"
        )
    return model.qa_outputs
