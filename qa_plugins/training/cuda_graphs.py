"""Forward and backward passes that a GPU replays as CUDA graphs.

These models are thousands of small kernels, and Python takes longer to launch one than a GPU takes
to run it. A graph launches them all at once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from overrides import override
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from qa_plugins.memory import collector_paused
from qa_plugins.training.micro_batches import Forward, MicroBatch, MicroBatchRunner, Outputs

_LENGTH_STEP, _SHORTEST = 16, 32  # a graph has one shape, so lengths are rounded up to a few


def padded(batch: dict[str, Any]) -> dict[str, Any]:
    """The batch's tensors, at one of a few lengths. Padding changes no result."""

    def pad(tensor: Tensor, axis: int = 1) -> Tensor:
        length = tensor.size(axis)
        extra = max(-length % _LENGTH_STEP, _SHORTEST - length)
        return nn.functional.pad(tensor, (0, 0) * (tensor.dim() - 1 - axis) + (0, extra))

    longer = {side: tree_map(pad, batch[side]) for side in ("question", "passage")}
    if "distribution" in batch:
        longer["distribution"] = pad(batch["distribution"], axis=2)
    return {key: value for key, value in batch.items() if key != "metadata"} | longer


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Outputs


class CudaGraphRunner(MicroBatchRunner):
    """Runs a shape plainly when it first comes, and records it when it comes again."""

    def __init__(self, model: nn.Module, forward: Forward) -> None:
        super().__init__(model, forward)
        self._gradients: dict[Tensor, Tensor] = {}  # every graph adds into these
        self._recordings: dict[tuple[Any, ...], _Recording | None] = {}
        self._stream = torch.cuda.Stream(self._parameters[0].device)
        self._pool = torch.cuda.graph_pool_handle()  # one runs at a time, so they share memory

    @override
    def __call__(self, micro_batches: Sequence[MicroBatch]) -> list[Outputs]:
        if self._gradients:
            torch._foreach_zero_(list(self._gradients.values()))
        for parameter, gradient in self._gradients.items():
            parameter.grad = gradient
        return [self._replay(*each) for each in micro_batches]

    def _replay(self, batch: dict[str, Any], share: float) -> Outputs:
        inputs, layout = tree_flatten(padded(batch))
        key = share, *(tensor.shape for tensor in inputs)
        if (recording := self._recordings.get(key)) is None:
            main = torch.cuda.current_stream(self._stream.device)
            self._stream.wait_stream(main)
            with torch.cuda.stream(self._stream):  # the default stream cannot be recorded
                if key in self._recordings:
                    recording = self._record([each.clone() for each in inputs], layout, share)
                else:
                    outputs = self._run(tree_unflatten(inputs, layout), share)
            main.wait_stream(self._stream)
            self._recordings[key] = recording
        if recording is not None:
            torch._foreach_copy_(recording.inputs, inputs)
            recording.graph.replay()
            outputs = recording.outputs
        return {name: value.clone() for name, value in outputs.items()}

    def _record(self, inputs: list[Tensor], layout: Any, share: float) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        with (
            collector_paused(),  # freeing another graph would break the recording
            torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
        ):
            outputs = self._run(tree_unflatten(inputs, layout), share)
        return _Recording(graph, inputs, outputs)

    def _run(self, batch: dict[str, Any], share: float) -> Outputs:
        outputs, gradients = self._pass(batch, share)
        for parameter in gradients:
            if parameter not in self._gradients:
                self._gradients[parameter] = parameter.grad = torch.zeros_like(parameter)
        # Flat, since one odd layout would cost a kernel for each tensor.
        totals = [self._gradients[parameter].view(-1) for parameter in gradients]
        torch._foreach_add_(totals, [each.reshape(-1) for each in gradients.values()])
        return outputs
