"""Layer normalisation that stays in the states' precision."""

import torch
from torch import Tensor, nn

from qa_plugins.device import active_dtype


class LayerNorm(nn.LayerNorm):
    """A GPU's autocast would widen the states and narrow them again. The sums are fp32 anyway."""

    def forward(self, states: Tensor) -> Tensor:
        if not states.is_cuda:
            return super().forward(states)
        dtype = active_dtype(states)
        states, weight, bias = (each.to(dtype) for each in (states, self.weight, self.bias))
        with torch.autocast("cuda", enabled=False):
            return nn.functional.layer_norm(states, self.normalized_shape, weight, bias, self.eps)
