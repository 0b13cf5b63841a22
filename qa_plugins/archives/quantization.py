"""Stores large matrices in 8 bits, with a scale for each row."""

from typing import Any

import torch

_SCALE = ":scale"  # no parameter's name has a colon
_SMALLEST = 2**16  # smaller matrices would save little


def quantized(weights: dict[str, Any]) -> dict[str, Any]:
    stored = dict(weights)
    for name, value in weights.items():
        if value.is_floating_point() and value.dim() == 2 and value.numel() >= _SMALLEST:
            scale = value.float().abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            stored |= {name: (value / scale).round().to(torch.int8), name + _SCALE: scale}
    return stored


def dequantized(stored: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value * stored[name + _SCALE] if name + _SCALE in stored else value
        for name, value in stored.items()
        if not name.endswith(_SCALE)
    }
