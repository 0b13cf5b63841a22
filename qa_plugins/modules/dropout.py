"""Dropout that is quick on a CPU."""

from functools import cache

import torch
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn

from qa_plugins.threads import generator

_OFFSETS = 2**21


@cache
def _noise(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    kept = torch.rand(size + _OFFSETS, generator=torch.Generator().manual_seed(0)) >= rate
    return kept.to(dtype).div_(1 - rate)


class Dropout(nn.Module):
    """With `across_time`, a sequence keeps one mask for all its positions.

    On a CPU, drawing a number for each element takes longer than the layers around it. So a mask
    is a stretch of noise that was drawn once, from a random one of two million offsets.
    """

    def __init__(self, rate: float, across_time: bool = False) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ConfigurationError(f"dropout ({rate}) must be at least 0 and below 1")
        self._rate, self._across_time = rate, across_time

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self._rate):
            return inputs
        if self._across_time:
            kept = torch.empty_like(inputs[:, :1]).bernoulli_(1 - self._rate, generator=generator())
            return inputs * kept.div_(1 - self._rate)
        if not inputs.is_cpu:
            return nn.functional.dropout(inputs, self._rate)
        size, start = inputs.numel(), int(torch.randint(_OFFSETS, (), generator=generator()))
        noise = _noise(self._rate, inputs.dtype, max(1 << size.bit_length(), _OFFSETS))
        return inputs * noise[start : start + size].view(inputs.shape)
