"""Starts an experiment from a trained reader's weights."""

from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.nn import Initializer
from overrides import override

from qa_plugins.backends.opening import opened


@Initializer.register("qa_reader")
class ReaderInitializer(Initializer):
    """Copies parameters by name from any MODEL.

    Below 1, `weight` averages them with the values that they replace, such as a pretrained
    encoder's.
    """

    def __init__(self, model: str, weight: float = 1.0) -> None:
        with torch.random.fork_rng(devices=[]), opened(model, cuda_device=-1) as start:
            self._values = start.model.state_dict()
        self._model, self._weight = model, weight

    @override(check_signature=False)
    def __call__(self, tensor: torch.Tensor, parameter_name: str, **kwargs: Any) -> None:
        value = self._values.get(parameter_name)
        if value is None or value.shape != tensor.shape:
            shape = tuple(tensor.shape)
            raise ConfigurationError(f"{self._model} has no {parameter_name} of shape {shape}")
        tensor.data.lerp_(value, self._weight)
