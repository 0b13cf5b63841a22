"""Scaled dot-product attention, computed the fastest way for each device."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_SCORES_AT_ONCE = 2**20  # a few rows at a time keep the scores in the processor's cache
_SAFE_TOTALS = 1e-30, 1e30
# In this type a CPU's fused kernel gains only on one row, and its gradient is five times slower.
_SLOW_WHEN_FUSED = torch.bfloat16


def _fused_is_slow(states: Tensor) -> bool:
    one_row = len(states) == 1 and not torch.is_grad_enabled()
    return states.is_cpu and states.dtype == _SLOW_WHEN_FUSED and not one_row


def split_heads(projected: Tensor, num_heads: int) -> Sequence[Tensor]:
    """(batch, length, 3 x width) to a query, key and value, laid out as `attend` wants them."""
    parts = projected.unflatten(-1, (3, num_heads, -1))
    if _fused_is_slow(projected):
        return parts.permute(2, 0, 3, 1, 4).contiguous().unbind()
    return [part.transpose(1, 2) for part in parts.unbind(2)]


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """softmax(query key^T / sqrt(width) + bias) value, over (batch, heads, length, width)."""
    # A CPU has no fused kernel that gives the gradient of a bias.
    if not (_fused_is_slow(query) or (query.is_cpu and bias.requires_grad)):
        return nn.functional.scaled_dot_product_attention(query, key, value, bias)
    scaled = query * query.size(-1) ** -0.5
    if bias.size(2) == 1 and not bias.requires_grad:
        attended, safe = _Unshifted.apply(scaled, key, value, bias)
        if safe:
            return attended
    parts = _in_rows(key.size(2), scaled, key, value, bias)
    return torch.cat([(q @ k.mT).add_(b).softmax(-1) @ v for q, k, v, b in parts])


def _in_rows(keys: int, *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    rows = max(_SCORES_AT_ONCE // (tensors[0].shape[1:3].numel() * keys), 1)
    return zip(*(each.split(rows) for each in tensors), strict=True)


def _widened(states: Tensor, column: Tensor) -> Tensor:
    """Two more columns, since bf16 products take them in pairs."""
    return torch.cat([states, column.expand(*states.shape[:3], 2)], -1)


class _Unshifted(torch.autograd.Function):
    """Half the passes over the scores that softmax and its gradient make.

    It takes exp without subtracting each row's maximum, and says whether that was safe. The
    output is normalised rather than the scores, and what would be added to every score rides in
    extra columns of the matrix products.
    """

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, bias: Tensor
    ) -> tuple[Tensor, bool]:
        sides = _widened(query, query.new_full((), 0.5)), _widened(key, bias.mT)
        attended, totals = query.new_empty(query.shape), query.new_empty(*query.shape[:3], 1)
        kept = []
        for q, k, v, part, total in _in_rows(key.size(2), *sides, value, attended, totals):
            weights = (q @ k.mT).exp_()
            torch.sum(weights, -1, keepdim=True, out=total)
            torch.matmul(weights, v, out=part)
            kept += [weights] * any(ctx.needs_input_grad)
        scale = totals.reciprocal().expand_as(query).contiguous()  # broadcasting is far slower
        ctx.save_for_backward(query, key, value, attended.mul_(scale), scale, *kept)
        low, high = totals.aminmax()
        return attended, _SAFE_TOTALS[0] < low.item() and high.item() < _SAFE_TOTALS[1]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value, attended, scale, *kept = ctx.saved_tensors
        gradient = gradients[0].contiguous() * scale
        sides = (
            _widened(gradient, (gradient * attended).sum(-1, keepdim=True)),
            _widened(value, value.new_full((), -0.5)),
        )
        to_query, to_key, to_value = (each.new_empty(each.shape) for each in (query, key, value))
        parts = _in_rows(key.size(2), query, key, gradient, *sides, to_query, to_key, to_value)
        for weights, (q, k, g, left, right, dq, dk, dv) in zip(kept, parts, strict=True):
            torch.matmul(weights.mT, g, out=dv)
            to_scores = (left @ right.mT).mul_(weights)
            torch.matmul(to_scores, k, out=dq)
            torch.matmul(to_scores.mT, q, out=dk)
        return to_query, to_key, to_value, None
