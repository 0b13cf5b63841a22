"""Linear layers that keep their weights ready for oneDNN while they are not being trained."""

from functools import cache
from typing import Any, Self, TypeGuard

import torch
from overrides import override
from torch import Tensor, nn

from qa_plugins.device import active_dtype


class PackedLinear(nn.Linear):
    """Shares a plain layer's parameters. Autocast would convert them again for each batch."""

    def __init__(self, plain: nn.Linear) -> None:
        nn.Module.__init__(self)
        self.in_features, self.out_features = plain.in_features, plain.out_features
        self.register_parameter("weight", plain._parameters["weight"])
        self.register_parameter("bias", plain._parameters["bias"])
        self.training, self._packs = plain.training, True
        self._packed: tuple[Any, Tensor, Tensor] | None = None

    @staticmethod
    def can_replace(module: nn.Module) -> TypeGuard[nn.Linear]:
        hooked = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
        return type(module) is nn.Linear and not (hooked or "forward" in vars(module))

    def prepare_for_export(self) -> None:
        self._packs = False

    @override(check_signature=False)
    def train(self, mode: bool = True) -> Self:
        if self.weight.requires_grad:  # optimisers and moving averages change weights unseen
            self._packed = None
        return super().train(mode)

    def forward(self, inputs: Tensor) -> Tensor:
        learning = torch.is_grad_enabled() and (self.weight.requires_grad or inputs.requires_grad)
        dtype = active_dtype(inputs)
        if (
            learning
            or self.training
            or not (self._packs and inputs.is_cpu and _onednn_gains(dtype))
        ):
            return super().forward(inputs)
        bias = None if self.bias is None else self.bias.detach().to(dtype)
        return torch.ops.mkldnn._linear_pointwise(
            inputs.to(dtype), self._packed_weight(dtype), bias, "none", [], ""
        )

    def _packed_weight(self, dtype: torch.dtype) -> Tensor:
        """torch counts edits, but not those through `.data`, which a value of each row shows."""
        weight, packed = self.weight.detach(), self._packed
        key = dtype, weight.data_ptr(), None if weight.is_inference() else weight._version
        sample = weight.flatten()[:: self.in_features + 1]
        if packed is None or packed[0] != key or not packed[1].equal(sample):
            ready = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), 1024)
            packed = self._packed = key, sample.clone(), ready
        return packed[2]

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
