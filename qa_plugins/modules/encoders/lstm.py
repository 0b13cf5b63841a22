"""Bidirectional LSTMs."""

from collections.abc import Callable, Iterable

import torch
from allennlp.modules import Seq2SeqEncoder
from overrides import override
from torch import Tensor, nn

from qa_plugins.device import active_dtype
from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.encoders.base import Encoder
from qa_plugins.modules.masking import reverse_rows


@Seq2SeqEncoder.register("qa_bilstm")
class BiLstm(Encoder):
    """`hidden_dim` is the width of one direction. Dropout follows each layer.

    Packed sequences miss oneDNN's kernel, and need lengths on the host. So each direction runs
    over right-padded rows, reversed by their own lengths for the backward one, which is exact.
    """

    def __init__(
        self,
        input_dim: int,
        hidden_dim: int,
        num_layers: int = 1,
        dropout: float = 0.0,
        dropout_across_time: bool = False,
    ) -> None:
        super().__init__(input_dim, 2 * hidden_dim)
        widths = [input_dim] + [2 * hidden_dim] * (num_layers - 1)
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(width, hidden_dim, batch_first=True) for width in widths)
            for _ in range(2)
        )
        self._dropout = Dropout(dropout, dropout_across_time)
        # Runs the two directions, when there are no gradients. A back end may give it threads.
        self.map_directions: Callable[..., Iterable[Tensor]] = map
        self._reverse: Callable[[Tensor, Tensor], Tensor] = reverse_rows

    def prepare_for_export(self) -> None:
        self.map_directions, self._reverse = map, lambda states, mask: states.flip(1)

    @override
    def is_bidirectional(self) -> bool:
        return True

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """(batch, length, input_dim) to (batch, length, 2 x hidden_dim), with zeros at padding."""
        dtype = active_dtype(inputs)
        states = inputs.to(dtype)
        run = self.map_directions if states.is_cpu and not torch.is_grad_enabled() else map
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            ahead, behind = run(
                _run, [(forwards, states), (backwards, self._reverse(states, mask))]
            )
            states = self._dropout(torch.cat([ahead, self._reverse(behind, mask)], -1))
        return states * mask[..., None].to(dtype)


def _run(direction: tuple[nn.Module, Tensor]) -> Tensor:
    lstm, states = direction
    if not (states.is_cuda or (states.is_cpu and states.size(0) == 1)):
        return lstm(states)[0]
    # Autocast gives cuDNN's LSTM fp16, whose gradients underflow without loss scaling. On a CPU,
    # converting the weights to bf16 takes longer than running one row.
    with torch.autocast(states.device.type, enabled=False):
        return lstm(states.float())[0].to(states.dtype)


@Seq2SeqEncoder.register("qa_three_level")
class ThreeLevelLstm(Encoder):
    """Report 2's low, high and full levels, side by side in the output."""

    def __init__(self, input_dim: int, hidden_dim: int, dropout: float = 0.0) -> None:
        super().__init__(input_dim, 6 * hidden_dim)
        self.low, self.high, self.full = (
            BiLstm(width, hidden_dim, dropout=dropout, dropout_across_time=True)
            for width in (input_dim, 2 * hidden_dim, 4 * hidden_dim)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """(batch, length, input_dim) to (batch, length, 6 x hidden_dim)."""
        low = self.low(inputs, mask)
        both = torch.cat([low, self.high(low, mask)], -1)
        return torch.cat([both, self.full(both, mask)], -1)
