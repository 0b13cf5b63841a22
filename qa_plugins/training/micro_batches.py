"""Forward and backward passes over micro-batches, side by side on a CPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from allennlp.modules import Highway, TimeDistributed
from allennlp.modules.text_field_embedders import BasicTextFieldEmbedder
from torch import Tensor, nn

from qa_plugins.modules.embedders.contextual import ContextualEmbedder
from qa_plugins.threads import seeded, side_by_side

Outputs = dict[str, Tensor]
Forward = Callable[[dict[str, Any]], Outputs]
MicroBatch = tuple[dict[str, Any], float]  # rows, and their share of the step's loss

_KNOWN_PACKAGES = ("qa_plugins.", "torch.nn.")
_KNOWN_CLASSES = (BasicTextFieldEmbedder, Highway, TimeDistributed)


def is_plain(module: nn.Module, replayed: bool = True) -> bool:
    """Whether every module is known to be safe in a CUDA graph, or else in a worker thread.

    A graph would lose a hook, or a choice made on the host, in silence. In a worker thread, a
    draw from torch's shared generator would not repeat, but a frozen network draws nothing.
    """
    kind = type(module)
    if not (kind in _KNOWN_CLASSES or kind.__module__.startswith(_KNOWN_PACKAGES)):
        return False
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks:
        return False
    if isinstance(module, ContextualEmbedder):
        return not (replayed or module.trainable)
    return all(is_plain(child, replayed) for child in module.children())


class MicroBatchRunner:
    """Given a step's micro-batches, it sets the parameters' gradients and gives the outputs."""

    def __init__(self, model: nn.Module, forward: Forward) -> None:
        self._forward = forward
        self._learning = [(each, each.requires_grad) for each in model.parameters()]
        self._parameters: list[Tensor] = [each for each, learns in self._learning if learns]

    def is_outdated(self) -> bool:
        """A schedule may freeze and unfreeze parameters as training goes."""
        return any(each.requires_grad != learns for each, learns in self._learning)

    def __call__(self, micro_batches: Sequence[MicroBatch]) -> list[Outputs]:
        def run(job: tuple[MicroBatch, int]) -> tuple[Outputs, dict[Tensor, Tensor]]:
            with torch.enable_grad(), seeded(job[1]):
                return self._pass(*job[0])

        for parameter in self._parameters:
            parameter.grad = None
        jobs = list(
            zip(micro_batches, torch.randint(2**62, (len(micro_batches),)).tolist(), strict=True)
        )
        results = []
        for outputs, gradients in side_by_side(run, jobs):  # in order, so that sums repeat exactly
            results.append(outputs)
            for parameter, gradient in gradients.items():
                if parameter.grad is None:  # fused optimisers need the parameter's own layout
                    parameter.grad = torch.empty_like(parameter).copy_(gradient)
                else:
                    parameter.grad += gradient
        return results

    def _pass(self, batch: dict[str, Any], share: float) -> tuple[Outputs, dict[Tensor, Tensor]]:
        outputs = self._forward(batch)
        outputs["loss"] = outputs["loss"] * share
        found = torch.autograd.grad(outputs["loss"], self._parameters, allow_unused=True)
        pairs = zip(self._parameters, found, strict=True)
        detached = {name: value.detach() for name, value in outputs.items()}
        return detached, {parameter: each for parameter, each in pairs if each is not None}
