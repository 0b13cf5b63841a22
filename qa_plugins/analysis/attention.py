"""Catches a model's attention for one window, by hooks that exist only meanwhile.

A module shows its own by a method `attention_weights`, which takes the arguments of `forward` and
gives (batch, heads, queries, keys). Rows and columns get their words from how many there are.
An `attention_title` replaces the name of its slot.
"""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from allennlp.modules import MatrixAttention
from torch import Tensor, nn

from qa_plugins.analysis.inspection import AttentionMap
from qa_plugins.answering.windows import Window
from qa_plugins.backends.pytorch import TorchBackend
from qa_plugins.data.batching import to_tensors
from qa_plugins.data.indexers import ArrayIndexer
from qa_plugins.device import autocast

Call = tuple[tuple[Any, ...], dict[str, Any]]
Maps = tuple[list[AttentionMap], list[AttentionMap]]  # across the two texts, and within them
_SLOTS = {"encoder": "Embedding encoder", "head": "Model encoder"}
_ACROSS = "question to passage"


@torch.inference_mode()
def attention_maps(
    backend: TorchBackend, window: Window, question: list[str], passage: list[str]
) -> Maps:
    model, inputs = backend.model, _unpadded(backend, window)
    # One place of padding tells the two texts apart where their lengths do not.
    padding = int(len(question) == len(passage))
    for arrays in inputs["question"].values() if padding else ():
        for key, tensor in arrays.items():
            arrays[key] = torch.cat([tensor, torch.zeros_like(tensor[:, :1])], 1)
    in_pieces = model.interaction is None and window.passage.text.piece_ids is not None
    maps: Maps = [], []
    with autocast(model.device):
        calls = _calls(model, lambda: model.scores(inputs["question"], inputs["passage"]))
        inner = [name for name in calls if in_pieces and name.startswith("embedder.")]
        for name in inner[-1:]:
            weights = _log_weights(model.get_submodule(name), calls[name][-1])
            maps = _over_pieces(weights, inputs["passage"], window, question, passage)
        shown = set()  # of each slot, only the first of a kind: a model encoder's run 21 times
        for name in (name for name in calls if name not in inner):
            module, slot = model.get_submodule(name), name.partition(".")[0]
            title = getattr(module, "attention_title", None)
            if (slot, type(module), title) in shown or _is_pretrained(module):
                continue
            shown.add((slot, type(module), title))
            for call in calls[name][:2]:  # the question's, and the passage's
                found = _labelled(_log_weights(module, call), question, passage, padding)
                if found is not None:
                    across = found.title == _ACROSS
                    full = title or f"{_SLOTS.get(slot, slot.capitalize())}, {found.title}"
                    if all(each.title != full for each in maps[not across]):
                        maps[not across].append(found._replace(title=full))
    return maps


def _unpadded(backend: TorchBackend, window: Window) -> dict[str, Any]:
    reader, model = backend.dataset_reader, backend.model
    inputs = to_tensors([reader.instance(window, False)], reader, model.vocab, model.device)
    sides = {"question": (window.question, window.passage)}
    for side, pair in (sides | {"passage": (window.passage, window.question)}).items():
        for name, indexer in reader.token_indexers.items():
            if isinstance(indexer, ArrayIndexer):
                for key, array in indexer.arrays(*pair, model.vocab).items():
                    inputs[side][name][key] = inputs[side][name][key][:, : len(array)]
    return inputs


def _attends(module: nn.Module) -> bool:
    stock = isinstance(module, MatrixAttention | nn.MultiheadAttention)
    return stock or hasattr(module, "attention_weights") or _is_pretrained(module)


def _is_pretrained(module: nn.Module) -> bool:
    return hasattr(module, "set_attn_implementation")  # transformers is slow to import


def _calls(model: nn.Module, run: Callable[[], object]) -> dict[str, list[Call]]:
    """By module, in the order that they first ended. Another thread may be running the model."""
    calls: dict[str, list[Call]] = defaultdict(list)
    thread = threading.get_ident()

    def recorder(name: str) -> Callable[..., None]:
        def record(module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
            if threading.get_ident() == thread:
                calls[name].append((args, kwargs))

        return record

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if _attends(module):
                hooks.enter_context(module.register_forward_hook(recorder(name), with_kwargs=True))
        run()
    return calls


def _log_weights(module: Any, call: Call) -> Tensor | None:
    """(heads, queries, keys), up to a constant for each query."""
    args, kwargs = call
    if hasattr(module, "attention_weights"):
        weights = module.attention_weights(*args, **kwargs)
    elif isinstance(module, MatrixAttention):
        return module.forward(*args, **kwargs).float()
    elif isinstance(module, nn.MultiheadAttention):
        asking: dict[str, Any] = {"need_weights": True, "average_attn_weights": False}
        weights = module.forward(*args[:4], **kwargs | asking)[1]
    else:
        layers = _unfused(module).forward(*args, **kwargs, output_attentions=True).get("attentions")
        weights = layers[-1] if layers else None
    usable = isinstance(weights, Tensor) and weights.dim() == 4
    return weights[0].float().clamp(min=1e-37).log() if usable else None


def _unfused(network: Any) -> Any:
    """A fused kernel never forms the weights. Another thread may be using `network` as it is."""
    if network.config._attn_implementation == "eager":
        return network
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    twin = copy.deepcopy(network, shared)
    twin.set_attn_implementation("eager")
    return twin


def _softmax(scores: Tensor) -> np.ndarray:
    return scores.softmax(-1).cpu().numpy()


def _labelled(
    scores: Tensor | None, question: list[str], passage: list[str], padding: int
) -> AttentionMap | None:
    """Its title says which texts it is over."""
    if scores is None:
        return None
    asked, read, both = len(question) + padding, len(passage), question + passage
    shape = scores.size(1), scores.size(2)
    if shape == (read, asked):
        scores, shape = scores.mT, (asked, read)
    if shape == (read, asked + read):  # the question as a memory, which is padded on the left
        return AttentionMap("passage", passage, both, _softmax(scores[..., padding:]))
    layouts = {
        (asked, read): (_ACROSS, question, passage),
        (asked, asked): ("question", question, question),
        (read, read): ("passage", passage, passage),
        (asked + read, asked + read): ("question and passage", both, both),
    }
    if shape not in layouts:
        return None
    title, rows, columns = layouts[shape]
    return AttentionMap(title, rows, columns, _softmax(scores[:, : len(rows), : len(columns)]))


def _over_pieces(
    scores: Tensor | None, inputs: Any, window: Window, question: list[str], passage: list[str]
) -> Maps:
    """A transformer's last layer, over both texts among its special tokens."""
    pieces = next(each for each in inputs.values() if "piece_ids" in each)
    ids, columns = pieces["piece_ids"][0].tolist(), pieces["spans"][0, :, 0].tolist()
    asked = np.asarray(window.question.text.piece_ids)[: len(question)].tolist()
    starts = (n for n in range(len(ids)) if n not in columns and ids[n : n + len(asked)] == asked)
    start = next(starts, None)
    if scores is None or scores.shape[1:] != (len(ids), len(ids)) or start is None:
        return [], []
    rows = slice(start, start + len(asked))
    weights = _softmax(scores[:, rows])
    across = weights[..., columns].mean(0, keepdims=True)
    across /= across.sum(-1, keepdims=True)
    return (
        [AttentionMap("Last layer, all heads", question, passage, across)],
        [AttentionMap("Last layer, question", question, question, weights[..., rows])],
    )
