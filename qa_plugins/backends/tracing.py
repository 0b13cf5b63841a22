"""Traces a SpanModel into an ONNX graph that reads one window, and holds no weights.

It uses torch's TorchScript exporter, which takes seconds and keeps an LSTM's length open. A trace
follows one path through the code, so every export is checked at other lengths afterwards.
"""

import io
import warnings
from collections.abc import Callable
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from qa_plugins.answering.featurizers.base import Arrays
from qa_plugins.models.span import SpanModel
from qa_plugins.modules.preparing import prepare_for_export

PREFIX = "network."  # of a weight's name among the graph's inputs
RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators
_OPSET = 20
_OUTPUTS = ["start", "end", "no_answer"]


def settings_of(model: SpanModel) -> dict[str, tuple[nn.Module, str]]:
    """Numbers that stay inputs of the graph, by their keys in the config."""
    return {
        f"model.{path}.{name}": (module, name)
        for path, module in model.named_modules()
        for name in getattr(module, "export_settings", ())
    }


def traced(model: SpanModel, example: Arrays) -> onnx.ModelProto:
    """`example` should be the longest window. `model` is of no other use afterwards."""
    prepare_for_export(model)
    for module in model.modules():
        if getattr(module, "_supports_sdpa", False):  # transformers' attention, in a form to fuse
            module.set_attn_implementation("sdpa")
    inputs = {name: torch.from_numpy(array) for name, array in example.items()}
    inputs |= {key: torch.tensor(float(getattr(*at))) for key, at in settings_of(model).items()}
    stream = io.BytesIO()
    torch._C._jit_set_onnx_log_enabled(False)  # or a failure prints the whole graph
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _FlatInputs(model, list(inputs)).eval(),
            tuple(inputs.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=_OUTPUTS,
            dynamic_axes={name: {1: f"{name} length"} for name in (*example, *_OUTPUTS[:2])},
            opset_version=_OPSET,
            keep_initializers_as_inputs=True,  # or weights that happen to be equal are merged
            export_params=False,
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(stream.getvalue())


class _FlatInputs(nn.Module):
    def __init__(self, network: SpanModel, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        sides: dict[str, Any] = {"question": {}, "passage": {}}
        settings = settings_of(self.network)
        for name, tensor in zip(self._names, inputs, strict=True):
            if name in settings:
                setattr(*settings[name], tensor)
            else:
                side, _, rest = name.partition("/")
                indexer, _, key = rest.rpartition("/")
                sides[side].setdefault(indexer, {})[key] = tensor
        with _Translations():
            return tuple(self.network.scores(**sides)[0])


class _FusedAttention(torch.autograd.Function):
    """Over (batch, length, heads x width). ONNX Runtime never forms all the scores at once."""

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, heads: int, scale: float
    ) -> Tensor:
        return query.clone()  # only the shape matters to a trace

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int, scale: float) -> Any:
        name = f"{RUNTIME_DOMAIN}::MultiHeadAttention"
        attended = graph.op(name, query, key, value, num_heads_i=heads, scale_f=scale)
        return attended.setType(query.type())


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    **options: Any,
) -> Tensor:
    """A window has no padding, so a mask that hides nothing in the longest one never does."""
    heads, width = int(query.size(1)), int(query.size(-1))
    scale = width**-0.5 if scale is None else float(scale)
    alike = query.dim() == 4 and all(
        (each.size(1), each.size(-1)) == (heads, width) for each in (key, value)
    )
    hides = (
        attn_mask is not None and (~attn_mask if attn_mask.dtype == torch.bool else attn_mask).any()
    )
    if hides or is_causal or not alike:
        arguments = query, key, value, attn_mask, 0.0, bool(is_causal)
        return nn.functional.scaled_dot_product_attention(*arguments, scale=scale, **options)
    rows = (each.transpose(1, 2).reshape(1, -1, heads * width) for each in (query, key, value))
    return _FusedAttention.apply(*rows, heads, scale).reshape(1, -1, heads, width).transpose(1, 2)


def _unflatten(tensor: Tensor, dim: int, sizes: Any) -> Tensor:
    dim %= tensor.dim()
    return tensor.reshape(*tensor.shape[:dim], *sizes, *tensor.shape[dim + 1 :])


def _cumsum(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return (tensor.long() if tensor.dtype == torch.bool else tensor).cumsum(*args, **kwargs)


class _Translations(TorchFunctionMode):
    """Stands in for what the exporter lacks, or would write in a slow way."""

    _STAND_INS: dict[Any, Callable[..., Any]] = {
        nn.functional.scaled_dot_product_attention: _attention,
        Tensor.cumsum: _cumsum,
        torch.cumsum: _cumsum,
        Tensor.unflatten: _unflatten,
        Tensor.mT.__get__: lambda tensor: tensor.transpose(-1, -2),  # type: ignore[attr-defined]
    }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._STAND_INS.get(func, func)(*args, **(kwargs or {}))
