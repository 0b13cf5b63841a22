"""The one step between a model as it is built, and as a back end runs it."""

from torch import nn

from qa_plugins.modules.encoders.lstm import BiLstm
from qa_plugins.modules.linear import PackedLinear
from qa_plugins.threads import side_by_side


def prepare_for_torch(model: nn.Module) -> None:
    """Speeds up what a CPU runs without gradients. Parameters and their names stay as they are."""
    for parent in list(model.modules()):
        if isinstance(parent, BiLstm):
            parent.map_directions = side_by_side
        for name, child in parent.named_children():
            if PackedLinear.can_replace(child):
                setattr(parent, name, PackedLinear(child))


def prepare_for_export(model: nn.Module) -> None:
    """From now on it reads one window with no padding, by a path that a trace can follow.

    A module with a short cut that a trace would get wrong turns it off in a method of this name.
    """
    for module in list(model.modules()):
        if hasattr(module, "prepare_for_export"):
            module.prepare_for_export()  # type: ignore[operator]
