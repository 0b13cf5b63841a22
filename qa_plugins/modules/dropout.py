"""Dropout that is quick on a CPU."""

import torch
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn


class Dropout(nn.Module):
    """With `across_time`, a sequence keeps one mask for all its positions.

    torch draws one double for each element on a CPU, which takes longer than the layers
    around it. This draws one byte, so the rate is rounded to a multiple of 1/256.
    """

    def __init__(self, rate: float, across_time: bool = False) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ConfigurationError(f"dropout ({rate}) must be at least 0 and below 1")
        self._threshold, self._across_time = min(round(rate * 256), 255), across_time

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self._threshold):
            return inputs
        rate = self._threshold / 256
        if self._across_time:
            return inputs * nn.functional.dropout(torch.ones_like(inputs[:, :1]), rate)
        if inputs.device.type != "cpu":
            return nn.functional.dropout(inputs, rate)
        words = torch.empty(-(-inputs.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.uint8)[: inputs.numel()].view(inputs.shape)
        return inputs * draws.ge_(self._threshold).to(inputs.dtype).mul_(1 / (1 - rate))
