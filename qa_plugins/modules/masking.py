"""Operations on padded batches that never let padding reach a real token."""

from typing import Any

import torch
from torch import Tensor


def mask_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """0 at real tokens. Half the type's minimum elsewhere, so that adding to it stays finite."""
    return torch.zeros_like(mask, dtype=dtype).masked_fill_(~mask, torch.finfo(dtype).min / 2)


def masked_softmax(scores: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    return (scores + mask_bias(mask, scores.dtype)).softmax(dim)


def take_positions(states: Tensor, positions: Tensor) -> Tensor:
    """`states[b, positions[b, t]]`, as whole-row copies, which beat `gather` several times over."""
    batch, length, width = states.shape
    rows = positions + torch.arange(batch, device=states.device)[:, None] * length
    return states.reshape(-1, width).index_select(0, rows.flatten()).view(batch, -1, width)


class _Reverse(torch.autograd.Function):
    """A reversal is its own inverse, so its gradient is a reversal and needs no scatter."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, positions: Tensor) -> Tensor:
        ctx.save_for_backward(positions)
        return take_positions(states, positions).detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return take_positions(gradients[0], ctx.saved_tensors[0]), None


def reverse_rows(states: Tensor, mask: Tensor) -> Tensor:
    """Reverses the real tokens of each row, and leaves the padding on the right."""
    steps = torch.arange(mask.size(1), device=mask.device)
    return _Reverse.apply(states, torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps))
