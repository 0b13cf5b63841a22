"""Stores a traced graph's weights in one safetensors file, which torch can load as well."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
from onnx import NodeProto, TensorProto
from onnx.helper import make_node
from torch import Tensor

from qa_plugins.archives.layout import GRAPH, GRAPH_WEIGHTS
from qa_plugins.archives.quantization import SCALE, TRANSPOSED, quantize
from qa_plugins.backends.sessions import optimize
from qa_plugins.backends.tracing import PREFIX, RUNTIME_DOMAIN

_SMALLEST = 2**14  # for smaller matrices, quantising the states costs what the product saves
_TYPES = {
    "F64": TensorProto.DOUBLE,
    "F32": TensorProto.FLOAT,
    "F16": TensorProto.FLOAT16,
    "I64": TensorProto.INT64,
    "I32": TensorProto.INT32,
    "I8": TensorProto.INT8,
    "U8": TensorProto.UINT8,
    "BOOL": TensorProto.BOOL,
}


def save_graph(model: onnx.ModelProto, state: dict[str, Tensor], int8: bool, folder: Path) -> None:
    """With `int8`, large linear layers compute in 8 bits, and embeddings are stored in them."""
    graph, stored = model.graph, dict(state)
    readers: dict[str, list[NodeProto]] = defaultdict(list)
    nodes = list(graph.node)
    for node in nodes:
        for name in node.input:
            readers[name].append(node)
    replaced: dict[str, list[NodeProto]] = {}  # by the first output of the node that they replace
    for name, value in state.items():
        if (uses := readers[PREFIX + name]) and value.dim() == 2 and value.is_floating_point():
            narrow = int8 and value.numel() >= _SMALLEST
            if all(_feeds_products(node, readers) for node in uses):
                stored |= _matrix(name, stored.pop(name), narrow)
                for node in uses:
                    replaced |= _products(name, node, readers, narrow)
            elif narrow and all(_looks_up(node, PREFIX + name) for node in uses):
                stored[name], stored[name + SCALE] = quantize(value)
                replaced |= {node.output[0]: _look_up(node, value) for node in uses}
    nodes = [new for node in nodes for new in replaced.get(node.output[0], [node])]
    graph.ClearField("node")
    graph.node.extend(nodes)
    if RUNTIME_DOMAIN not in {each.domain for each in model.opset_import}:
        model.opset_import.add(domain=RUNTIME_DOMAIN, version=1)
    copies = {name: value.contiguous().clone() for name, value in stored.items()}  # of tied ones
    safetensors.torch.save_file(copies, folder / GRAPH_WEIGHTS)
    _point_at(folder / GRAPH_WEIGHTS, graph)
    (folder / GRAPH).write_bytes(model.SerializeToString())
    optimize(folder / GRAPH)


def _feeds_products(node: NodeProto, readers: dict[str, list[NodeProto]]) -> bool:
    """Whether the node is the first half of `states @ weight.T`."""
    return node.op_type == "Transpose" and all(
        each.op_type == "MatMul" and each.input[0] != node.output[0]
        for each in readers[node.output[0]]
    )


def _matrix(name: str, weight: Tensor, narrow: bool) -> dict[str, Tensor]:
    """As the product reads it, so that opening need not transpose it."""
    if not narrow:
        return {name + TRANSPOSED: weight.T}
    whole, scale = quantize(weight, for_products=True)
    return {name + TRANSPOSED: whole.T, name + TRANSPOSED + SCALE: scale[:, 0]}


def _products(
    name: str, transpose: NodeProto, readers: dict[str, list[NodeProto]], narrow: bool
) -> dict[str, list[NodeProto]]:
    weight = PREFIX + name + TRANSPOSED
    replaced: dict[str, list[NodeProto]] = {transpose.output[0]: []}
    for product in readers[transpose.output[0]]:
        states, (result,) = product.input[0], product.output
        if not narrow:
            replaced[result] = [make_node("MatMul", [states, weight], [result])]
            continue
        inputs, bias = (
            [states, weight, weight + SCALE],
            PREFIX + name.removesuffix("weight") + "bias",
        )
        after = readers[result]
        if len(after) == 1 and after[0].op_type == "Add" and bias in after[0].input:
            replaced[result], result = [], after[0].output[0]
            inputs += ["", bias]
        fused = make_node("DynamicQuantizeMatMul", inputs, [result], domain=RUNTIME_DOMAIN)
        replaced[result] = [fused]
    return replaced


def _looks_up(node: NodeProto, table: str) -> bool:
    by_rows = not any(each.i for each in node.attribute)
    return node.op_type == "Gather" and node.input[0] == table and by_rows


def _look_up(gather: NodeProto, value: Tensor) -> list[NodeProto]:
    (table, ids), (result,) = gather.input, gather.output
    whole, wide, scales, rows = (f"{result}:{part}" for part in ("whole", "wide", "scales", "rows"))
    kind = TensorProto.FLOAT16 if value.element_size() == 2 else TensorProto.FLOAT
    return [
        make_node("Gather", [table, ids], [whole]),
        make_node("Cast", [whole], [wide], to=TensorProto.FLOAT),
        make_node("Gather", [table + SCALE, ids], [scales]),
        make_node("Mul", [wide, scales], [rows]),
        make_node("Cast", [rows], [result], to=kind),
    ]


def overwrite(weights: Path, name: str, value: Tensor) -> None:
    """Changes one tensor in place, since the graph knows the others by their offsets."""
    header, data = _header(weights)
    (start, stop), raw = header[name]["data_offsets"], value.cpu().numpy().tobytes()
    assert len(raw) == stop - start
    with weights.open("rb+") as stream:
        stream.seek(data + start)
        stream.write(raw)


def _header(weights: Path) -> tuple[dict[str, Any], int]:
    """A safetensors file's entries, and where their offsets count from."""
    with weights.open("rb") as stream:
        return json.loads(stream.read(int.from_bytes(stream.read(8), "little"))), stream.tell()


def _point_at(weights: Path, graph: onnx.GraphProto) -> None:
    """Turns the inputs that are weights into ONNX's "external data", which lies in `weights`."""
    header, data = _header(weights)
    used = _names_read(graph)
    inputs = [
        each for each in graph.input if each.name in used and not each.name.startswith(PREFIX)
    ]
    graph.ClearField("input")
    graph.input.extend(inputs)
    for name, entry in header.items():
        if PREFIX + name in used:
            start, stop = entry["data_offsets"]
            tensor = graph.initializer.add(
                name=PREFIX + name,
                dims=entry["shape"],
                data_type=_TYPES[entry["dtype"]],
                data_location=TensorProto.EXTERNAL,
            )
            place = {"location": GRAPH_WEIGHTS, "offset": data + start, "length": stop - start}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))


def _names_read(graph: onnx.GraphProto) -> set[str]:
    inner = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return {name for node in graph.node for name in node.input}.union(*map(_names_read, inner))
