"""An optimiser that gets further than Adam in a short run."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from allennlp.training.optimizers import Optimizer, ParameterGroupsType, make_parameter_groups
from torch import Tensor, nn

from qa_plugins.device import compute_dtype

_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5  # as in torch.optim.Muon
_ADAM_RMS = 0.2  # of a typical update, so that one rate serves both (Liu et al. 2025)
_NARROWEST = 16
_TABLES = re.compile(r"embedding|\b(pieces|positions|wte|wpe)\.")  # a sieve's and GPT-2's too


def _is_hidden_matrix(name: str, parameter: Tensor) -> bool:
    """A lookup table's rows have nothing to do with each other, and an output layer is narrow."""
    return parameter.dim() == 2 and min(parameter.shape) >= _NARROWEST and not _TABLES.search(name)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """(count, rows, columns), with the singular values of each matrix brought near 1."""
    if matrices.size(1) > matrices.size(2):
        return _orthogonalised(matrices.mT).mT
    norms = matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    result = (matrices / norms).to(compute_dtype(matrices.device)).contiguous()
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = result @ result.mT
        result = result.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), result, beta=a)
    return result


@Optimizer.register("qa_muon")
class Muon(Optimizer, torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for the hidden layers' matrices, and AdamW for all else.

    torch's own Muon takes nothing but matrices, and works in bf16 where that is only emulated.
    """

    def __init__(
        self,
        model_parameters: list[tuple[str, nn.Parameter]],
        parameter_groups: ParameterGroupsType | None = None,
        lr: float = 3e-3,
        momentum: float = 0.95,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0.0,
    ) -> None:
        groups = make_parameter_groups(model_parameters, parameter_groups)
        super().__init__(groups, lr=lr, betas=betas, weight_decay=weight_decay)
        self._momentum = momentum
        self._matrices = {each for name, each in model_parameters if _is_hidden_matrix(name, each)}

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = closure() if closure else None
        gradients = {each: each.grad for each in self._matrices if each.grad is not None}
        for group in self.param_groups:
            by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
            for matrix in filter(gradients.__contains__, group["params"]):
                by_shape[matrix.shape].append(matrix)
            for matrices in by_shape.values():
                self._update(matrices, group["lr"], group["weight_decay"])
        for matrix in gradients:  # so that AdamW passes over them
            matrix.grad = None
        super().step()
        for matrix, gradient in gradients.items():
            matrix.grad = gradient
        return loss

    @torch.no_grad()
    def _update(self, matrices: list[Any], rate: float, weight_decay: float) -> None:
        """They are all of one shape, since one batched product beats many small ones."""
        ahead = []
        for matrix in matrices:
            if not (state := self.state[matrix]):  # AdamW looks for a step in every loaded state
                state.update(step=torch.zeros(()), velocity=torch.zeros_like(matrix))
            velocity = state["velocity"].lerp_(matrix.grad, 1 - self._momentum)
            ahead.append(matrix.grad.lerp(velocity, self._momentum))
        size = rate * _ADAM_RMS * max(matrices[0].shape) ** 0.5
        for matrix, update in zip(matrices, _orthogonalised(torch.stack(ahead)), strict=True):
            matrix.mul_(1 - rate * weight_decay).sub_(update, alpha=size)
