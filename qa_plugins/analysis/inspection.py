"""What a model attends to for one question. It is caught by hooks, which exist only meanwhile."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from allennlp.modules import MatrixAttention
from torch import Tensor, nn

from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.windows import Window
from qa_plugins.backends.opening import opened
from qa_plugins.backends.pytorch import TorchBackend
from qa_plugins.datasets.examples import BadRow
from qa_plugins.errors import InputError
from qa_plugins.modules.attention import SelfAttention
from qa_plugins.modules.bert import BertLayer
from qa_plugins.modules.embedders.sieve import SieveEmbedder
from qa_plugins.modules.embedders.transformer import TransformerEmbedder
from qa_plugins.modules.encoders.base import JointEncoder, PairEncoder

NO_ANSWER_LABEL = "(no answer)"
_LEVELS = ("Low", "High", "Full")


class AttentionMap(NamedTuple):
    title: str
    rows: list[str]
    columns: list[str]
    weights: np.ndarray  # (heads, rows, columns)


class Inspection(NamedTuple):
    """For the window with the best span. The passage starts with the no-answer token."""

    question: list[str]
    passage: list[str]
    spaced: list[bool]  # whether the text has white space before each passage token
    start: np.ndarray  # probabilities
    end: np.ndarray
    similarities: list[AttentionMap]  # a row for each question token, summing to 1 over the passage
    self_attention: list[AttentionMap]


def inspect(reader: Reader, nbest: NBest) -> Inspection:
    backend = reader.backend
    if not isinstance(backend, TorchBackend):
        with opened(backend.source[0], -1, overrides=backend.source[1]) as source:
            reader = source.reader
        backend = reader.backend
    window, model = _best_window(reader, nbest), backend.model
    question, passage = window.question.words, [NO_ANSWER_LABEL, *window.passage.real_words]
    spaced = [
        False,
        True,
        *window.passage.text.spaced[window.passage.start + 1 : window.passage.stop],
    ]
    found = Inspection(question, passage, spaced, np.empty(0), np.empty(0), [], [])
    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, MatrixAttention):
                hooks.enter_context(_watching(module, _similarity_hook(name, found)))
            elif isinstance(module, TransformerEmbedder) and model.interaction is None:
                hooks.enter_context(_watching(module.network, _transformer_hook(found)))
            elif isinstance(module, SieveEmbedder):
                hooks.enter_context(_watching(module.layers[-1], _sieve_hook(found)))
        # Of each encoder, only the first block: the model encoder's run 21 times.
        for title, encoder in (
            ("Embedding encoder", model.encoder),
            ("Model encoder", getattr(model.head, "encoder", None)),
        ):
            layers = (
                [each for each in encoder.modules() if isinstance(each, SelfAttention)]
                if encoder
                else []
            )
            sides = ["passage"]
            if isinstance(encoder, JointEncoder):
                sides = ["question and passage"]
            elif isinstance(encoder, PairEncoder) or (
                encoder is model.encoder and model.interaction
            ):
                sides = ["question", "passage"]
            if layers:
                hooks.enter_context(_watching(layers[0], _heads_hook(title, sides, found)))
        scores = backend.scores([window])
    start, end = (_array(side[0, : len(passage)].softmax(0)) for side in scores[:2])
    return found._replace(start=start, end=end)


def _best_window(reader: Reader, nbest: NBest) -> Window:
    (windows,) = reader.windower.windows([nbest.example])
    if isinstance(windows, BadRow):
        raise InputError(str(windows))
    for place, _ in nbest.entries[:1]:
        here = (each for each in windows if each.context_index == place.context_index)
        windows = [each for each in here if each.covering(place.start, place.end)] or windows
    return max(windows, key=lambda window: window.log_prior)


Hook = Callable[[Any, tuple[Any, ...], dict[str, Any], Any], None]


@contextmanager
def _watching(module: nn.Module, hook: Hook) -> Iterator[None]:
    """A server's other thread may be running the same model."""
    thread = threading.get_ident()

    def in_this_thread(*call: Any) -> None:
        if threading.get_ident() == thread:
            hook(*call)

    with module.register_forward_hook(in_this_thread, with_kwargs=True):
        yield


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.float().cpu().numpy()


def _similarity_hook(name: str, found: Inspection) -> Hook:
    def hook(module: Any, args: Any, kwargs: Any, scores: Tensor) -> None:
        if name.endswith("self_similarity"):
            words = found.question + found.passage
            weights = _array(scores[:, : len(words), : len(words)].float().softmax(-1))
            found.self_attention.append(AttentionMap("After fusion", words, words, weights))
            return
        level = name.rpartition("levels.")[2]
        title = f"{_LEVELS[int(level)]} level" if level in ("0", "1", "2") else "Attention flow"
        real = scores[:, : len(found.passage), : len(found.question)].mT.float()
        found.similarities.append(
            AttentionMap(title, found.question, found.passage, _array(real.softmax(-1)))
        )

    return hook


def _heads_hook(title: str, sides: list[str], found: Inspection) -> Hook:
    """`sides` says what the layer's first calls are for, in order."""

    def hook(module: SelfAttention, args: Any, kwargs: Any, output: Any) -> None:
        if not sides:
            return
        side, memory = sides.pop(0), args[2] if len(args) > 2 else 0
        words = {"question": found.question, "passage": found.passage}.get(
            side, found.question + found.passage
        )
        before = found.question if memory else []  # a memory is padded on the left
        weights = module.weights(*args)[
            0, :, : len(words), memory - len(before) : memory + len(words)
        ]
        found.self_attention.append(
            AttentionMap(f"{title}, {side}", words, before + words, _array(weights))
        )

    return hook


def _unfused(network: Any) -> Any:
    """A fused kernel never forms the weights. Another thread may be using `network` as it is."""
    if network.config._attn_implementation == "eager":
        return network
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    twin = copy.deepcopy(network, shared)
    twin.set_attn_implementation("eager")
    return twin


def _transformer_hook(found: Inspection) -> Hook:
    def hook(network: Any, args: Any, kwargs: dict[str, Any], output: Any) -> None:
        weights = _unfused(network).forward(**kwargs, output_attentions=True).attentions[-1][0]
        _add_last_layer(found, weights, kwargs["attention_mask"][0])

    return hook


def _sieve_hook(found: Inspection) -> Hook:
    def hook(layer: BertLayer, args: Any, kwargs: Any, output: Any) -> None:
        _add_last_layer(found, layer.weights(*args)[0], args[1].mask[0])

    return hook


def _add_last_layer(found: Inspection, weights: Tensor, mask: Tensor) -> None:
    # One special token, the question, one or two more, the passage, and a last one.
    asked, stop = len(found.question), int(mask.nonzero().max())
    columns = [0, *range(stop - len(found.passage) + 1, stop)]
    across = weights[:, 1 : asked + 1, columns].float().mean(0, keepdim=True)
    across = across / across.sum(-1, keepdim=True)
    found.similarities.append(
        AttentionMap("Last layer, all heads", found.question, found.passage, _array(across))
    )
    within = _array(weights[:, 1 : asked + 1, 1 : asked + 1])
    found.self_attention.append(
        AttentionMap("Last layer, question", found.question, found.question, within)
    )
