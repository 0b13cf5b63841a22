"""The two optimisers that AllenNLP subclasses from transformers."""

from typing import Any

import torch


class AdamW(torch.optim.AdamW):
    """transformers dropped its AdamW in favour of torch's, which always corrects the bias."""

    def __init__(self, params: Any, correct_bias: bool = True, **options: Any) -> None:
        if not correct_bias:
            from allennlp.common.checks import ConfigurationError

            raise ConfigurationError("huggingface_adamw no longer supports correct_bias: false")
        super().__init__(params, **options)


class Adafactor(torch.optim.Optimizer):
    """Forwards to transformers' Adafactor, whose import would cost every command seconds."""

    def __init__(self, params: Any, **options: Any) -> None:
        from transformers.optimization import Adafactor

        self._inner = Adafactor(params, **options)
        super().__init__(self._inner.param_groups, self._inner.defaults)

    def step(self, closure: Any = None) -> Any:
        # `load_state_dict` replaces both objects.
        self._inner.state, self._inner.param_groups = self.state, self.param_groups
        return self._inner.step(closure)
