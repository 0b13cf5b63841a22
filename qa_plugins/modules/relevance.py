"""A reader's guess at what a search engine's cross-encoder would say of the passage."""

import threading

import torch
from allennlp.common import FromParams
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn

from qa_plugins.data.hub_files import from_pretrained
from qa_plugins.modules.bert import BertInput, BertLayer, BertShape, copy_bert
from qa_plugins.modules.heads.base import ExactLinear
from qa_plugins.modules.rows import PaddedRows

_SCALE = 4.0  # brings the logits of MS MARCO's cross-encoders, from about -11 to 11, nearer to 1
_LOADING = threading.Lock()


class CrossEncoder(nn.Module):
    """A frozen BERT with one score, from Hugging Face."""

    def __init__(self, model_name: str, vocab_size: int) -> None:
        from transformers import AutoModelForSequenceClassification as Classifier

        super().__init__()
        theirs = from_pretrained(Classifier, model_name, dtype=torch.float32)
        shape = BertShape.of(theirs.config.to_dict(), model_name)
        if (theirs.config.num_labels, shape.vocab_size) != (1, vocab_size):
            raise ConfigurationError(
                f"{model_name} must be a cross-encoder with one score and the embedder's vocabulary"
            )
        self.inputs = BertInput(shape, 0)
        self.layers = nn.ModuleList(BertLayer(shape, 0) for _ in range(shape.num_hidden_layers))
        copy_bert(theirs.bert, self.inputs, self.layers)
        self.score = nn.Sequential(theirs.bert.pooler.dense, nn.Tanh(), theirs.classifier)
        self.requires_grad_(False)

    def forward(self, ids: Tensor, types: Tensor, rows: PaddedRows) -> Tensor:
        """(batch,): the logit of each row's pieces that are in `rows`, closed up as one text."""
        positions = (rows.mask.cumsum(1) - 1) * rows.mask
        states = self.inputs(*map(rows.take, (ids, positions, types, torch.zeros_like(ids))))
        for layer in self.layers:
            states = layer(states, rows)
        return self.score(rows.spread(states)[:, 0])[:, 0].float()


class Relevance(nn.Module, FromParams):
    """Learns a `cross_encoder`'s logit from a reader's first state, and adds to its log-odds.

    It adds `strength` times the guess, which counts as at least `floor`: a question in synonyms
    scores as low as one on another topic. That teacher is needed only in training, and not stored.
    """

    export_settings = ("strength",)  # stays an input of an exported graph

    def __init__(
        self,
        input_dim: int,
        vocab_size: int,
        cross_encoder: str | None = None,
        strength: float = 0.4,
        floor: float = -3.0,
    ) -> None:
        super().__init__()
        self.cross_encoder, self.strength, self.floor = cross_encoder, strength, floor
        self.score = ExactLinear(input_dim, 1)
        nn.init.zeros_(self.score.weight)
        self._vocab_size = vocab_size
        self._loaded: list[CrossEncoder] = []  # in a list, so that it is neither saved nor trained

    def forward(self, first_states: Tensor) -> Tensor:
        """(batch, 1)."""
        return self.strength * (_SCALE * self.score(first_states)).clamp(min=self.floor)

    def errors(self, first_states: Tensor, pieces: dict[str, Tensor], rows: PaddedRows) -> Tensor:
        """(batch,): how far the guess is from the teacher, who reads the pieces in `rows`."""
        assert self.cross_encoder
        with _LOADING:
            if not self._loaded:
                teacher = CrossEncoder(self.cross_encoder, self._vocab_size)
                self._loaded.append(teacher.to(first_states.device))
        wanted = self._loaded[0](pieces["piece_ids"], pieces["type_ids"], rows)
        return (self.score(first_states)[:, 0] - wanted / _SCALE).square()
