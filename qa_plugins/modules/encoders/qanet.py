"""QANet's encoder blocks, and the variant with Transformer-XL's positions and memory."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.modules import Seq2SeqEncoder
from overrides import override
from torch import Tensor, nn

from qa_plugins.device import active_dtype
from qa_plugins.modules.attention import RelativeSelfAttention, SelfAttention, sinusoids
from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.encoders.base import Encoder, PairEncoder
from qa_plugins.modules.masking import take_positions
from qa_plugins.modules.norm import LayerNorm
from qa_plugins.modules.pair import Pair
from qa_plugins.threads import generator


class Memory(NamedTuple):
    """Earlier states, padded on the left so that they end right where the sequence starts."""

    states: Tensor
    mask: Tensor

    @classmethod
    def of(cls, states: Tensor, mask: Tensor) -> "Memory":
        steps = torch.arange(mask.size(1), device=mask.device)
        positions = (steps + mask.sum(1, keepdim=True)) % mask.size(1)
        return cls(take_positions(states, positions), mask.flip(1))


class SeparableConvolution(nn.Module):
    def __init__(self, width: int, kernel_size: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(
            width, width, (1, kernel_size), padding=(0, kernel_size // 2), groups=width, bias=False
        )
        self.pointwise = nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states = states * mask[..., None].to(states.dtype)
        return (self.as_one if states.is_cuda else self.in_turn)(states).relu()

    def as_one(self, states: Tensor) -> Tensor:
        """More arithmetic, but on tensor cores. cuDNN may launch a kernel for each channel."""
        kernel = self.pointwise.weight[..., None, None] * self.depthwise.weight[:, 0]
        image, padding = states[:, None].permute(0, 3, 1, 2), self.depthwise.padding
        image = nn.functional.conv2d(image, kernel, self.pointwise.bias, padding=padding)
        return image.permute(0, 2, 3, 1).squeeze(1)

    def in_turn(self, states: Tensor) -> Tensor:
        # (batch, length, width) already is an image with its channels last, so nothing is copied.
        # oneDNN is twice as fast along a row, but its gradient eight times as fast down a column.
        axis, kernel, padding = 1, self.depthwise.weight, self.depthwise.padding
        if torch.is_grad_enabled():
            axis, kernel, padding = 2, kernel.mT, padding[::-1]
        image = states.unsqueeze(axis).permute(0, 3, 1, 2)
        image = nn.functional.conv2d(image, kernel, padding=padding, groups=len(kernel))
        return self.pointwise(image.permute(0, 2, 3, 1).squeeze(axis))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return self.outer(self.inner(states).relu())


class Sublayer(nn.Module):
    """x + layer(norm(x)), which in training is skipped altogether with chance 1 - `survival`."""

    def __init__(self, layer: nn.Module, width: int, dropout: float, survival: float) -> None:
        super().__init__()
        self.norm, self.layer = LayerNorm(width), layer
        self._dropout, self._survival = Dropout(dropout), survival

    def forward(self, states: Tensor, mask: Tensor, memory: Memory | None = None) -> Tensor:
        if not self.training or self._survival == 1:
            return states + self._update(states, mask, memory)
        if states.is_cuda:  # a replayed graph cannot skip, so the update is scaled by zero
            scale = nn.functional.dropout(states.new_ones(()), 1 - self._survival)
            return self.scaled(states, mask, memory, scale)
        if torch.rand((), generator=generator()).item() >= self._survival:
            return states
        return states.add(self._update(states, mask, memory), alpha=1 / self._survival)

    def scaled(self, states: Tensor, mask: Tensor, memory: Memory | None, scale: Tensor) -> Tensor:
        return states.addcmul(self._update(states, mask, memory), scale)

    def _update(self, states: Tensor, mask: Tensor, memory: Memory | None) -> Tensor:
        if memory is None:
            update = self.layer(self.norm(states), mask)
        else:
            joined = self.norm(torch.cat([memory.states.to(states.dtype), states], 1))
            update = self.layer(joined, torch.cat([memory.mask, mask], 1), memory.mask.size(1))
        return self._dropout(update)


@Seq2SeqEncoder.register("qa_qanet")
class QaNetEncoder(Encoder):
    """Each block adds positions, then has convolutions, self-attention and a feed-forward layer.

    The blocks are those of Yu et al. (2018). Sublayer l of L is dropped with chance
    `layer_dropout` l / L, counted over the stack, or anew in each block with
    `layer_dropout_per_block`. The stack's input and output are normalised, so that its states
    stay finite whatever the scale of the embeddings.
    """

    attention_class = SelfAttention

    def __init__(
        self,
        input_dim: int,
        hidden_dim: int = 128,
        num_blocks: int = 1,
        num_convolutions: int = 4,
        kernel_size: int = 7,
        num_heads: int = 8,
        dropout: float = 0.1,
        layer_dropout: float = 0.1,
        layer_dropout_per_block: bool = False,
    ) -> None:
        super().__init__(input_dim, hidden_dim)
        if kernel_size % 2 == 0:
            raise ConfigurationError(f"kernel_size ({kernel_size}) must be odd")
        if not 0 <= layer_dropout < 1:
            raise ConfigurationError(f"layer_dropout ({layer_dropout}) must be from 0 to below 1")
        same = input_dim == hidden_dim
        self.projection = nn.Identity() if same else nn.Linear(input_dim, hidden_dim)
        self.input_norm, self.output_norm = LayerNorm(hidden_dim), LayerNorm(hidden_dim)
        self._block_length = num_convolutions + 2
        layers: list[nn.Module] = []
        for _ in range(num_blocks):
            layers += [
                SeparableConvolution(hidden_dim, kernel_size) for _ in range(num_convolutions)
            ]
            layers += [self.attention_class(hidden_dim, num_heads), FeedForward(hidden_dim)]
        depth = self._block_length if layer_dropout_per_block else len(layers)
        self.sublayers = nn.ModuleList(
            Sublayer(layer, hidden_dim, dropout, 1 - layer_dropout * (index % depth + 1) / depth)
            for index, layer in enumerate(layers)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """(batch, length, input_dim) to (batch, length, hidden_dim), with zeros at padding."""
        return self._run(inputs, mask, repeat(None))[0]

    def _run(
        self, inputs: Tensor, mask: Tensor, memories: Iterator[Memory | None]
    ) -> tuple[Tensor, list[Tensor]]:
        """The output, and the states that went into each block's attention."""
        states = self.input_norm(self.projection(inputs)).to(active_dtype(inputs))
        attended = []
        steps = torch.arange(mask.size(1), device=mask.device)
        positions = sinusoids(steps, states.size(-1)).to(states.dtype)
        for index, sublayer in enumerate(self.sublayers):
            if index % self._block_length == 0 and self.attention_class is SelfAttention:
                states = states + positions
            if isinstance(sublayer.layer, SelfAttention):
                attended.append(states)
                states = sublayer(states, mask, next(memories))
            else:
                states = sublayer(states, mask)
        return self.output_norm(states) * mask[..., None].to(states.dtype), attended


@Seq2SeqEncoder.register("qa_qanet_xl")
class QaNetXlEncoder(QaNetEncoder, PairEncoder):
    """Relative positions, and the example's own question as the memory of every block.

    With `detach_memory` no gradient flows into the memory, as in Transformer-XL (Dai et al. 2019).
    """

    attention_class = RelativeSelfAttention

    def __init__(self, input_dim: int, detach_memory: bool = False, **kwargs: Any) -> None:
        super().__init__(input_dim, **kwargs)
        self._detach_memory = detach_memory

    @override
    def encode_pair(self, pair: Pair) -> Pair:
        question, cached = self._run(pair.question, pair.question_mask, repeat(None))
        cached = [states.detach() for states in cached] if self._detach_memory else cached
        memories = (Memory.of(states, pair.question_mask) for states in cached)
        passage, _ = self._run(pair.passage, pair.passage_mask, memories)
        return pair._replace(question=question, passage=passage)
