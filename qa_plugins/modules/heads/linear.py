"""A transformer reader's output layers."""

import torch
from allennlp.common.checks import ConfigurationError
from overrides import override

from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.errors import InputError
from qa_plugins.modules.heads.base import ExactLinear, Head, SpanLogits
from qa_plugins.modules.hugging_face import pretrained_reader
from qa_plugins.modules.pair import Pair


@Head.register("qa_linear")
class LinearHead(Head):
    """It starts from the trained head of `model_name`, if that is given."""

    def __init__(
        self, input_dim: int, model_name: str | None = None, serialization_dir: str | None = None
    ) -> None:
        super().__init__()
        self._model_name = model_name
        self.scores = ExactLinear(input_dim, 2)
        torch.nn.init.normal_(self.scores.weight, std=0.02)
        if not weights_are_stored(serialization_dir):
            self.load_pretrained()

    def load_pretrained(self) -> None:
        if self._model_name is None:
            return
        reader = pretrained_reader(self._model_name)
        if not hasattr(reader, "qa_outputs"):
            raise InputError(f"{self._model_name}'s head is more than one linear layer")
        self.scores.load_state_dict(reader.qa_outputs.state_dict())

    @override
    def get_output_dim(self) -> int:
        return self.scores.in_features

    def forward(self, pair: Pair) -> SpanLogits:
        start, end = self.scores(pair.passage).unbind(-1)
        return SpanLogits(start, end, pair.passage)


@Head.register("qa_logits")
class LogitsHead(Head):
    """For an embedder that already ends in start and end logits: `qa_transformer_reader`."""

    def __init__(self, input_dim: int) -> None:
        super().__init__()
        if input_dim != 2:
            raise ConfigurationError(f"the qa_logits head takes 2 numbers a token, not {input_dim}")

    @override
    def get_output_dim(self) -> int:
        return 2

    def forward(self, pair: Pair) -> SpanLogits:
        start, end = pair.passage.float().unbind(-1)
        return SpanLogits(start, end, pair.passage)
