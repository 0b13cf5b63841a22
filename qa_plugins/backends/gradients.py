"""The gradient of a reader's loss with respect to each token's embedding, for saliency maps."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qa_plugins.answering.text import Segment
from qa_plugins.answering.windows import Window
from qa_plugins.errors import InputError
from qa_plugins.models.span import SpanModel

SIDES = ("question", "passage")
Call = tuple[nn.Module, int]  # a module, and which of its calls in a forward pass


class Tap(NamedTuple):
    """Where one side's embeddings are in a forward pass."""

    call: Call
    rows: Tensor  # of the call's output, flattened to (rows, width)
    values: Tensor


@contextmanager
def _watching(
    modules: list[nn.Module], watch: Callable[[Call, Any, Tensor], Tensor | None]
) -> Iterator[None]:
    calls: Counter[nn.Module] = Counter()

    def hook(module: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> Tensor | None:
        calls[module] += 1
        return watch((module, calls[module]), inputs[0] if inputs else None, output)

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(hook))
        yield


def _piece_rows(ids: Any, segment: Segment) -> Tensor | None:
    """A segment's places among the pieces that a transformer reads as one sequence."""
    assert segment.text.piece_ids is not None
    wanted = segment.text.piece_ids[segment.start : segment.stop]
    if not isinstance(ids, Tensor) or ids.numel() < len(wanted):
        return None
    runs = np.lib.stride_tricks.sliding_window_view(ids.flatten().cpu().numpy(), len(wanted))
    if not len(found := np.flatnonzero((runs == wanted).all(1))):
        return None
    rows = torch.arange(len(wanted)) + int(found[-1 if segment.is_passage else 0])
    return nn.functional.pad(rows, (int(segment.is_passage), 0))  # the first piece is "no answer"


def embedding_gradients(
    model: SpanModel, window: Window, tensors: dict[str, Any], probe: nn.Module
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """For each side, (tokens, width); and the model's outputs. `tensors` hold one labelled window.

    The embeddings are the embedder's output, or a transformer's own input. They pass through
    `probe`, the question's first, where hooks may read or change them.
    """
    joined = model.interaction is None and window.passage.text.piece_ids is not None
    tables = [each for each in model.embedder.modules() if isinstance(each, nn.Embedding)]
    modules: list[nn.Module] = [*tables] if joined else [model.embedder]
    taps: dict[str, Tap] = {}

    def find(call: Call, inputs: Any, output: Tensor) -> None:
        for side in {*SIDES} - taps.keys():
            segment = getattr(window, side)
            own = torch.arange(len(segment)) if inputs is tensors[side] else None
            if (rows := _piece_rows(inputs, segment) if joined else own) is not None:
                rows = rows.to(output.device)
                taps[side] = Tap(call, rows, output.flatten(0, -2)[rows].float())

    def substitute(call: Call, inputs: Any, output: Tensor) -> Tensor:
        flat = output.flatten(0, -2)
        for side, values in probed.items():
            if taps[side].call == call:
                flat = flat.index_copy(0, taps[side].rows, values.to(flat.dtype))
        return flat.view_as(output)

    with torch.no_grad(), _watching(modules, find):
        model(**tensors)
    if len(taps) < len(SIDES):
        raise InputError("this model's embeddings could not be found, so it gives no gradients")
    # AllenNLP's interpreters take off two leading dimensions.
    probed = {
        side: probe(taps[side].values[None, None])[0, 0].detach().requires_grad_() for side in SIDES
    }
    # cuDNN's LSTMs give gradients only in training mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(False), _watching(modules, substitute):
        outputs = model(**tensors)
        loss, embeddings = outputs["loss"], list(probed.values())
        reached = loss.requires_grad
        found = torch.autograd.grad(loss, embeddings, allow_unused=True) if reached else [None]
    if any(each is None for each in found):
        raise InputError("no gradient reaches this model's embeddings, since its network is frozen")
    return dict(zip(probed, found, strict=True)), {k: v.detach() for k, v in outputs.items()}  # type: ignore[arg-type]
