"""Starts a sieve from one whose feed-forward layers are wider."""

from collections.abc import Iterable
from functools import partial
from threading import Lock
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.nn import Initializer
from overrides import override
from torch import Tensor

from qa_plugins.backends.opening import Opened
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.modules.bert import BertLayer
from qa_plugins.training.initializers import ReaderInitializer

_DAMPING = 1e-3  # of the mean variance; it keeps a neuron that few tokens use from being trusted


@Initializer.register("qa_pruned")
class PrunedInitializer(ReaderInitializer):
    """Copies a sieve, but for all except `intermediate_size` neurons of each feed-forward layer.

    They are chosen on about `count` questions from `path`.
    """

    def __init__(self, model: str, path: str, intermediate_size: int, count: int = 600) -> None:
        examples = read_examples(path)
        self._examples = examples[:: max(len(examples) // count, 1)]
        self._size = intermediate_size
        super().__init__(model)

    @override
    def _take(self, start: Opened) -> dict[str, Tensor]:
        values = start.model.state_dict()
        layers = {k: v for k, v in start.model.named_modules() if isinstance(v, BertLayer)}
        if not (layers and all(0 < self._size <= v.outer.in_features for v in layers.values())):
            raise ConfigurationError(f"qa_pruned needs a sieve with {self._size} neurons or more")
        moments = _moments(start, layers.values(), self._examples)
        for (name, layer), seen in zip(layers.items(), moments, strict=True):
            kept, weight, bias = pruned(layer.outer.weight, layer.outer.bias, seen, self._size)
            values[f"{name}.outer.weight"], values[f"{name}.outer.bias"] = weight, bias
            for part in ("weight", "bias"):
                values[f"{name}.inner.{part}"] = values[f"{name}.inner.{part}"][kept]
        return values


def _moments(start: Opened, layers: Iterable[BertLayer], examples: list[Example]) -> list[Tensor]:
    """For each layer, the sum over tokens of x xT, where x is its neurons' values and then a 1."""
    totals, lock = [], Lock()

    def add(total: Tensor, module: Any, inputs: tuple[Tensor]) -> None:
        values = torch.nn.functional.pad(inputs[0].flatten(0, -2).float(), (0, 1), value=1)
        with torch.autocast("cpu", enabled=False):
            product = values.T @ values
        with lock:
            total += product

    for layer in layers:
        totals.append(torch.zeros(2 * [layer.outer.in_features + 1], dtype=torch.float64))
        layer.outer.register_forward_pre_hook(partial(add, totals[-1]))
    start.reader.answer_many(examples)
    return totals


@torch.no_grad()
def pruned(weight: Tensor, bias: Tensor, moments: Tensor, size: int) -> tuple[Tensor, ...]:
    """The `size` inputs that a linear layer keeps, and its new weight and bias.

    As in Optimal Brain Surgeon (Hassibi and Stork 1993), the input that the others can best stand
    in for goes first, and they take over its share of the output.
    """
    mean = moments[-1, :-1] / moments[-1, -1]
    covariance = moments[:-1, :-1] / moments[-1, -1] - mean[:, None] * mean
    covariance.diagonal().add_(_DAMPING * covariance.diagonal().mean())
    inverse, new = covariance.inverse().float(), weight.clone()
    kept = torch.ones(len(mean), dtype=torch.bool)
    for _ in range(len(kept) - size):
        costs = new.square().sum(0) / inverse.diagonal()
        gone = int(costs.masked_fill(~kept, torch.inf).argmin())
        shares = inverse[gone] / inverse[gone, gone]
        new.addr_(new[:, gone].clone(), shares, alpha=-1)
        inverse.addr_(inverse[:, gone].clone(), shares, alpha=-1)
        kept[gone] = False
    return kept, new[:, kept], bias + (weight - new) @ mean.float()
