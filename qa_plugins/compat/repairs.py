"""Repairs to the parts of AllenNLP that are broken, or that today's libraries have broken."""

import functools
import types
import typing
from typing import Any


def accept_new_unions(from_params: Any) -> None:
    """AllenNLP predates `X | None`, and would hand such a parameter its raw config."""
    stock = from_params.remove_optional

    def remove_optional(annotation: Any) -> Any:
        if isinstance(annotation, types.UnionType):
            annotation = typing.Union[annotation.__args__]  # noqa: UP007
        return stock(annotation)

    from_params.remove_optional = remove_optional


def mend_plateau_scheduler(module: Any) -> None:
    """`reduce_on_plateau` passes `verbose`, which torch no longer takes."""
    scheduler = module.ReduceOnPlateauLearningRateScheduler

    @functools.wraps(scheduler.__init__)  # the signature is the config schema
    def __init__(self: Any, optimizer: Any, verbose: bool = False, **options: Any) -> None:
        plateau = module.torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **options)
        super(scheduler, self).__init__(plateau)

    scheduler.__init__ = __init__


def mend_moving_average(module: Any) -> None:
    """Stock recovery swaps the model's parameters for copies, so raw weights get archived."""

    def load_state_dict(self: Any, state_dict: dict[str, Any]) -> None:
        for name, shadow in self._shadows.items():
            shadow.copy_(state_dict["shadows"][name])

    module.MovingAverage.load_state_dict = load_state_dict
