"""Linear layers that keep their weights ready for oneDNN while they are not being trained."""

from functools import cache
from typing import Any, Self

import torch
from overrides import override
from torch import Tensor, nn

from qa_plugins.device import active_dtype


class PackedLinear(nn.Linear):
    """Autocast would convert the weights again for each batch."""

    _packed: tuple[Any, Tensor, Tensor | None] | None = None

    @override(check_signature=False)
    def train(self, mode: bool = True) -> Self:
        if self.weight.requires_grad:  # optimisers and moving averages change weights unseen
            self._packed = None
        return super().train(mode)

    def forward(self, inputs: Tensor) -> Tensor:
        learning = torch.is_grad_enabled() and (self.weight.requires_grad or inputs.requires_grad)
        dtype = active_dtype(inputs)
        if learning or self.training or not inputs.is_cpu or not _onednn_gains(dtype):
            return super().forward(inputs)
        key = dtype, self.weight._version, self.weight.data_ptr()
        if self._packed is None or self._packed[0] != key:
            weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().to(dtype), 1024)
            self._packed = key, weight, None if self.bias is None else self.bias.detach().to(dtype)
        return torch.ops.mkldnn._linear_pointwise(
            inputs.to(dtype), *self._packed[1:], "none", [], ""
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_packed": None}  # a packed tensor cannot be copied


@cache
def _onednn_gains(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.float32:
        # Beside torch's own product on AMD, it is twice as fast with AVX-512, and slower without.
        return torch.backends.cpu.get_cpu_capability() == "AVX512"
    return dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def pack_linear_layers(model: nn.Module) -> None:
    """Parameters, and their names, stay as they are."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = PackedLinear
