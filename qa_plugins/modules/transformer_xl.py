"""Transformer-XL (Dai et al. 2019), with the published checkpoint's parameter names.

Running a passage with its question's memory equals one causal pass over the two joined, so there
is no memory argument. The published model also starts with `mem_len` zero vectors in memory.
They add nothing to the output but take attention mass, and one more softmax column does the same.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qa_plugins.errors import InputError

_SCORES_AT_ONCE = 2**22  # on a CPU, so that attention stays in the cache


@dataclass(frozen=True)
class XlConfig:
    """The defaults are wikitext-103's."""

    vocab_size: int = 267735
    cutoffs: tuple[int, ...] = (20000, 40000, 200000)
    div_val: int = 4
    d_embed: int = 1024
    d_model: int = 1024
    n_head: int = 16
    d_head: int = 64
    d_inner: int = 4096
    n_layer: int = 18
    mem_len: int = 1600
    clamp_len: int = 1000
    dropout: float = 0.1
    layer_norm_epsilon: float = 1e-5

    @classmethod
    def from_json(cls, config: dict[str, Any]) -> "XlConfig":
        published = {"pre_lnorm": False, "same_length": True, "attn_type": 0, "untie_r": True}
        for key, value in (published | {"model_type": "transfo-xl"}).items():
            if config.get(key, value) != value:
                raise InputError(f"only Transformer-XL with {key} = {value} is implemented")
        if config.get("div_val") == 1 or config.get("mem_len", 1) < 1:
            raise InputError("only Transformer-XL with div_val above 1 and a memory is implemented")
        return cls(**{each.name: config[each.name] for each in fields(cls) if each.name in config})


class AdaptiveEmbedding(nn.Module):
    """Rarer words have narrower vectors, and every cluster is projected to the model's width."""

    def __init__(self, config: XlConfig) -> None:
        super().__init__()
        self._edges = [0, *config.cutoffs, config.vocab_size]
        self._scale = config.d_model**0.5
        self.emb_layers, self.emb_projs = nn.ModuleList(), nn.ParameterList()
        for cluster, (low, high) in enumerate(zip(self._edges, self._edges[1:], strict=False)):
            width = config.d_embed // config.div_val**cluster
            self.emb_layers.append(nn.Embedding(high - low, width))
            self.emb_projs.append(nn.Parameter(torch.randn(config.d_model, width) * 0.01))

    def forward(self, ids: Tensor) -> Tensor:
        parts = [
            table((ids - low).clamp(0, high - low - 1)) * ((low <= ids) & (ids < high))[..., None]
            for table, low, high in zip(self.emb_layers, self._edges, self._edges[1:], strict=False)
        ]
        projections = torch.cat(list(self.emb_projs), 1)
        return nn.functional.linear(torch.cat(parts, -1), projections) * self._scale


class Geometry(NamedTuple):
    """What all layers share for one sequence length. A "distance" is a clamped one."""

    encodings: Tensor  # (distances, width)
    distances: Tensor  # (length, length): from each query to each key
    visible: Tensor  # (length, length): 0 or minus infinity
    log_zeros: Tensor  # (length, distances): the log of how many zero memories lie at each

    @classmethod
    def of(cls, length: int, config: XlConfig, device: torch.device) -> "Geometry":
        reach = config.mem_len - 1
        clamp = min(config.clamp_len, reach) if config.clamp_len > 0 else reach
        clamped = torch.arange(clamp + 1, device=device)
        rates = 1 / 10000 ** (torch.arange(0.0, config.d_model, 2, device=device) / config.d_model)
        angles = clamped[:, None] * rates
        steps = torch.arange(length, device=device)[:, None]
        apart = steps - steps.T
        # Position i sees zero memories at distances i + 1 to mem_len - 1.
        zeros = (clamped > steps).float()
        zeros[:, -1] = (reach - steps[:, 0].clamp(min=clamp - 1)).clamp(min=0)
        return cls(
            torch.cat([angles.sin(), angles.cos()], -1),
            apart.clamp(0, clamp),
            ((apart >= 0) & (apart <= reach)).float().log(),
            zeros.log().clamp(min=-1e30),
        )


class RelativeAttention(nn.Module):
    def __init__(self, config: XlConfig) -> None:
        super().__init__()
        inner = config.n_head * config.d_head
        self.qkv_net = nn.Linear(config.d_model, 3 * inner, bias=False)
        self.r_net = nn.Linear(config.d_model, inner, bias=False)
        self.o_net = nn.Linear(inner, config.d_model, bias=False)
        self.r_w_bias = nn.Parameter(torch.zeros(config.n_head, config.d_head))
        self.r_r_bias = nn.Parameter(torch.zeros(config.n_head, config.d_head))
        self.layer_norm = nn.LayerNorm(config.d_model, config.layer_norm_epsilon)
        self._dropout = nn.Dropout(config.dropout)

    def forward(self, states: Tensor, geometry: Geometry) -> Tensor:
        heads = self.r_w_bias.shape
        projected = self.qkv_net(states).unflatten(-1, (3, *heads))
        positions = (
            self.r_net(geometry.encodings).unflatten(-1, heads).permute(1, 2, 0).contiguous()
        )
        parts = [projected]
        if states.is_cpu and states.size(0) > 1:
            rows = max(_SCORES_AT_ONCE // (heads[0] * geometry.log_zeros.numel()), 1)
            parts = projected.split(rows)
        attended = torch.cat([self._attend(part, positions, geometry) for part in parts])
        return self.layer_norm(states + self._dropout(self.o_net(attended)))

    def _attend(self, projected: Tensor, positions: Tensor, geometry: Geometry) -> Tensor:
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each (batch, heads, length, width)
        scale = query.size(-1) ** -0.5
        content = ((query + self.r_w_bias[:, None]) * scale) @ key.mT
        by_distance = (((query + self.r_r_bias[:, None]) * scale) @ positions).float()
        scores = by_distance.gather(-1, geometry.distances.expand_as(content)) + content
        zero_memories = (by_distance + geometry.log_zeros).logsumexp(-1, keepdim=True)
        weights = torch.cat([scores + geometry.visible, zero_memories], -1).softmax(-1)
        return (weights[..., :-1] @ value).transpose(1, 2).flatten(2)


class FeedForward(nn.Module):
    def __init__(self, config: XlConfig) -> None:
        super().__init__()
        self.CoreNet = nn.Sequential(
            nn.Linear(config.d_model, config.d_inner),
            nn.ReLU(inplace=True),
            nn.Dropout(config.dropout),
            nn.Linear(config.d_inner, config.d_model),
            nn.Dropout(config.dropout),
        )
        self.layer_norm = nn.LayerNorm(config.d_model, config.layer_norm_epsilon)

    def forward(self, states: Tensor) -> Tensor:
        return self.layer_norm(states + self.CoreNet(states))


class Layer(nn.Module):
    def __init__(self, config: XlConfig) -> None:
        super().__init__()
        self.dec_attn, self.pos_ff = RelativeAttention(config), FeedForward(config)

    def forward(self, states: Tensor, geometry: Geometry) -> Tensor:
        return self.pos_ff(self.dec_attn(states, geometry))


class TransformerXl(nn.Module):
    def __init__(self, config: XlConfig) -> None:
        super().__init__()
        self.config = config
        self.word_emb = AdaptiveEmbedding(config)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.n_layer))
        self._dropout = nn.Dropout(config.dropout)

    def forward(self, ids: Tensor) -> Tensor:
        """The last hidden states. Attention is causal, so padding on the right needs no mask."""
        geometry = Geometry.of(ids.size(1), self.config, ids.device)
        states = self._dropout(self.word_emb(ids)).float()
        for layer in self.layers:
            states = layer(states, geometry)
        return self._dropout(states)
