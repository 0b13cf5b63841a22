"""Multi-head self-attention (Vaswani et al. 2017), with absolute or relative positions."""

import torch
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn

from qa_plugins.modules.attend import attend, split_heads
from qa_plugins.modules.masking import mask_bias


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(positions, width): sines at the even places and cosines at the odd ones."""
    rates = 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class SelfAttention(nn.Module):
    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__()
        if num_heads < 1 or width % num_heads:
            raise ConfigurationError(f"num_heads ({num_heads}) must divide hidden_dim ({width})")
        self.num_heads = num_heads
        self.projection = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor, memory_length: int = 0) -> Tensor:
        """(batch, length, width) to the same, less the first `memory_length` positions.

        Those are attended to, and have no output of their own.
        """
        attended = attend(*self._inputs(states, mask, memory_length))
        return self.output(attended.transpose(1, 2).flatten(2))

    def attention_weights(self, states: Tensor, mask: Tensor, memory_length: int = 0) -> Tensor:
        """(batch, heads, queries, keys), for looking at. `forward` never keeps them."""
        query, key, _, bias = self._inputs(states, mask, memory_length)
        return ((query @ key.mT).float() * query.size(-1) ** -0.5 + bias).softmax(-1)

    def _inputs(
        self, states: Tensor, mask: Tensor, memory_length: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        query, key, value = split_heads(self.projection(states), self.num_heads)
        if memory_length:
            query = query[:, :, memory_length:]
        query, bias = self._positioned(query, mask_bias(mask[:, None, None], key.dtype))
        return query, key, value, bias

    def _positioned(self, query: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        return query, bias


class RelativeSelfAttention(SelfAttention):
    """Transformer-XL's scores, in both directions: (q + u) k + (q + v) W R(distance)."""

    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__(width, num_heads)
        self.distance = nn.Linear(width, width, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(num_heads, 1, width // num_heads))
        self.position_bias = nn.Parameter(torch.zeros(num_heads, 1, width // num_heads))

    def _positioned(self, query: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys = query.size(2), bias.size(-1)
        distances = torch.arange(keys - 1, -queries - 1, -1, device=query.device)
        encoded = self.distance(sinusoids(distances, self.distance.in_features))
        by_head = encoded.unflatten(-1, (self.num_heads, -1)).permute(1, 2, 0)
        scaled = (query + self.position_bias.to(query.dtype)) * query.size(-1) ** -0.5
        scores = scaled @ by_head  # (batch, heads, queries, distances)
        # Query i wants the columns from queries - 1 - i on. Rereading the rows one column
        # shorter moves each of them one further left than the row before.
        row = distances.size(0) - 1
        shifted = scores.flatten(2)[..., queries - 1 : queries - 1 + queries * row]
        by_key = shifted.unflatten(-1, (queries, row))[..., :keys]
        return query + self.content_bias.to(query.dtype), by_key + bias
