"""Stores large matrices in 8 bits, with a scale for each row."""

from typing import Any

import torch
from torch import Tensor

# Suffixes of stored names. No parameter's name has a colon.
SCALE, TRANSPOSED = ":scale", ":transposed"
_SMALLEST = 2**16  # smaller matrices would save little


def quantize(matrix: Tensor, for_products: bool = False) -> tuple[Tensor, Tensor]:
    """Whole numbers, and the (rows, 1) scales that restore them.

    Without VNNI, an x86 processor multiplies two neighbouring weights by bytes of up to 255 and
    adds the results in 16 bits, which saturate. So `for_products` also keeps the sum of any two
    neighbours within 128. That costs under half a bit, where 7-bit weights cost a whole one.
    """
    matrix = matrix.float()
    sizes = torch.cat([matrix, matrix[:, 1:] + matrix[:, :-1]], 1) if for_products else matrix
    scale = sizes.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
    return (matrix / scale).round().to(torch.int8), scale


def quantized(weights: dict[str, Any]) -> dict[str, Any]:
    stored = dict(weights)
    for name, value in weights.items():
        if value.is_floating_point() and value.dim() == 2 and value.numel() >= _SMALLEST:
            stored[name], stored[name + SCALE] = quantize(value)
    return stored


def dequantized(stored: dict[str, Any]) -> dict[str, Any]:
    """A state dict again, from `quantized` or from an export."""
    weights = {}
    for key, value in stored.items():
        if not key.endswith(SCALE):
            name, scale = key.removesuffix(TRANSPOSED), stored.get(key + SCALE)
            value = value if name == key else value.T
            weights[name] = value if scale is None else value * scale.view(-1, 1)
    return weights
