"""BERT's layers (Devlin et al. 2019) over any layout of rows, and their pretrained weights."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qa_plugins.device import active_dtype
from qa_plugins.errors import InputError
from qa_plugins.modules.attend import split_heads
from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.masking import masked_softmax
from qa_plugins.modules.norm import LayerNorm
from qa_plugins.modules.rows import PaddedRows


class BertShape(NamedTuple):
    """Under the names of a Hugging Face config."""

    vocab_size: int
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_hidden_layers: int
    layer_norm_eps: float

    @classmethod
    def of(cls, config: dict[str, Any], name: str) -> "BertShape":
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise InputError(f"{name} is not a BERT with GELU, such as MiniLM")
        return cls(*(config[key] for key in cls._fields))


def _unset(kind: type[nn.Module], *sizes: int) -> Any:
    """Weights always follow, and drawing random ones would slow every start."""
    module = kind(*sizes, device="meta")
    return module.to_empty(device="cpu")


def _table(rows: int, width: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.zeros(rows, width), freeze=False)


class BertInput(nn.Module):
    """BERT's three embeddings, and a fourth for the pieces that the two texts share."""

    def __init__(self, shape: BertShape, dropout: float) -> None:
        super().__init__()
        sizes = shape.vocab_size, shape.max_position_embeddings, 2
        self.pieces, self.positions, self.types = (_table(n, shape.hidden_size) for n in sizes)
        self.match = nn.Parameter(torch.zeros(shape.hidden_size))
        self.norm = LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self._dropout = Dropout(dropout)

    def forward(self, ids: Tensor, positions: Tensor, types: Tensor, matches: Tensor) -> Tensor:
        """Each argument has one value a token, in any layout. Gives (..., hidden_size)."""
        first, second = self.types.weight
        states = self.pieces(ids) + self.positions(positions) + matches[..., None] * self.match
        states = self.norm(states + torch.where(types[..., None] > 0, second, first))
        return self._dropout(states.to(active_dtype(states)))


class BertLayer(nn.Module):
    def __init__(self, shape: BertShape, dropout: float) -> None:
        super().__init__()
        width, inner = shape.hidden_size, shape.intermediate_size
        self.num_heads = shape.num_attention_heads
        self.projection = _unset(nn.Linear, width, 3 * width)
        self.output = _unset(nn.Linear, width, width)
        self.inner, self.outer = _unset(nn.Linear, width, inner), _unset(nn.Linear, inner, width)
        self.attention_norm, self.norm = (LayerNorm(width, shape.layer_norm_eps) for _ in "12")
        self._dropout = Dropout(dropout)

    def forward(self, states: Tensor, rows: PaddedRows) -> Tensor:
        """`states` are (..., hidden_size) in the layout of `rows`, and so is the result."""
        attended = self.output(rows.attend(self.projection(states), self.num_heads))
        states = self.attention_norm(states + self._dropout(attended))
        update = self.outer(nn.functional.gelu(self.inner(states)))
        return self.norm(states + self._dropout(update))

    def attention_weights(self, states: Tensor, rows: PaddedRows) -> Tensor:
        """(batch, heads, length, length) of attention, for looking at."""
        query, key, _ = split_heads(rows.spread(self.projection(states)).float(), self.num_heads)
        return masked_softmax(query @ key.mT * query.size(-1) ** -0.5, rows.mask[:, None, None])


def copy_bert(bert: Any, inputs: BertInput, layers: Iterable[Any]) -> None:
    """From one of transformers' `BertModel`s. A narrower layer takes its first neurons."""
    pairs = [
        (inputs.pieces, bert.embeddings.word_embeddings),
        (inputs.positions, bert.embeddings.position_embeddings),
        (inputs.types, bert.embeddings.token_type_embeddings),
        (inputs.norm, bert.embeddings.LayerNorm),
    ]
    for ours, theirs in zip(layers, bert.encoder.layer, strict=True):
        parts = [getattr(theirs.attention.self, name) for name in ("query", "key", "value")]
        ours.projection.load_state_dict(
            {key: torch.cat([getattr(part, key) for part in parts]) for key in ("weight", "bias")}
        )
        inner, outer, size = theirs.intermediate.dense, theirs.output.dense, ours.inner.out_features
        ours.inner.load_state_dict({"weight": inner.weight[:size], "bias": inner.bias[:size]})
        ours.outer.load_state_dict({"weight": outer.weight[:, :size], "bias": outer.bias})
        pairs += [
            (ours.output, theirs.attention.output.dense),
            (ours.attention_norm, theirs.attention.output.LayerNorm),
            (ours.norm, theirs.output.LayerNorm),
        ]
    for target, source in pairs:
        target.load_state_dict(source.state_dict())
