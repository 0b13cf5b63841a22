"""Starts an experiment from a trained reader's weights."""

from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.nn import Initializer
from overrides import override

from qa_plugins.backends.opening import Opened, opened


@Initializer.register("qa_reader")
class ReaderInitializer(Initializer):
    """Copies parameters by name from any MODEL.

    Below 1, `weight` averages them with the values that they replace, such as a pretrained
    encoder's. `renamed` maps parts of our parameters' names to MODEL's.
    """

    def __init__(
        self, model: str, weight: float = 1.0, renamed: list[tuple[str, str]] | None = None
    ) -> None:
        with torch.random.fork_rng(devices=[]), opened(model, cuda_device=-1) as start:
            self._values = self._take(start)
        self._model, self._weight, self._renamed = model, weight, renamed or []

    def _take(self, start: Opened) -> dict[str, torch.Tensor]:
        return start.model.state_dict()

    def _value_for(self, tensor: torch.Tensor, name: str) -> torch.Tensor:
        names = (name.replace(ours, theirs) for ours, theirs in self._renamed if ours in name)
        value = self._values.get(name := next(names, name))
        if value is None or value.shape != tensor.shape:
            raise ConfigurationError(f"{self._model} has no {name} of shape {tuple(tensor.shape)}")
        return value

    @override(check_signature=False)
    def __call__(self, tensor: torch.Tensor, parameter_name: str, **kwargs: Any) -> None:
        tensor.data.lerp_(self._value_for(tensor, parameter_name), self._weight)


@Initializer.register("qa_task_vector")
class TaskVectorInitializer(ReaderInitializer):
    """Adds `weight` times what training changed in MODEL's pretrained parts (Ilharco et al. 2023).

    The encoder that receives it must descend from the same pretrained one, though it may be deeper.
    """

    @override
    def _take(self, start: Opened) -> dict[str, torch.Tensor]:
        model = start.model
        trained = {name: value.clone() for name, value in model.named_parameters()}
        for module in list(model.modules()):
            if hasattr(module, "load_pretrained"):
                module.load_pretrained()
        return {name: (trained[name] - first).detach() for name, first in model.named_parameters()}

    @override(check_signature=False)
    def __call__(self, tensor: torch.Tensor, parameter_name: str, **kwargs: Any) -> None:
        tensor.data.add_(self._value_for(tensor, parameter_name), alpha=self._weight)
