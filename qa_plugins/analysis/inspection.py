"""What a model makes of one question: its start and end probabilities, and its attention."""

import threading
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.text import Segment
from qa_plugins.answering.windows import Window
from qa_plugins.datasets.examples import BadRow
from qa_plugins.errors import InputError, require

if TYPE_CHECKING:
    from qa_plugins.backends.pytorch import TorchBackend

NO_ANSWER_LABEL = "(no answer)"
_RULED_OUT = -1e30
_twins: WeakKeyDictionary[Any, "TorchBackend"] = WeakKeyDictionary()
_opening = threading.Lock()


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
    offsets: list[tuple[int, int]]  # of each passage token in the text as given; first, (0, 0)
    question_offsets: list[tuple[int, int]]
    dropped: list[bool]  # passage tokens that token pruning kept from the last layer
    context_index: int


def inspect(reader: Reader, nbest: NBest, attention: bool = True) -> Inspection:
    """Only `attention` needs torch. All else is from the back end that gave the answer."""
    window = _best_window(reader, nbest)
    segment = window.passage
    question, passage = window.question.words, [NO_ANSWER_LABEL, *segment.real_words]
    spaced = [False, True, *segment.text.spaced[segment.start + 1 : segment.stop]][: len(passage)]
    ((_, logits),) = reader.backend.logits([window], 1)
    sides = np.array([logits.start[: len(passage)], logits.end[: len(passage)]], np.float64)
    start, end = np.exp(sides - np.logaddexp.reduce(sides, axis=1, keepdims=True))
    maps: tuple[list[AttentionMap], list[AttentionMap]] = [], []
    if attention:
        backend = _in_torch(reader)
        from qa_plugins.analysis.attention import attention_maps

        maps = attention_maps(backend, window, question, passage)
    offsets = [(0, 0), *_offsets(segment)], _offsets(window.question)
    dropped = (sides[0] < _RULED_OUT).tolist()
    return Inspection(
        question, passage, spaced, start, end, *maps, *offsets, dropped, window.context_index
    )


def _in_torch(reader: Reader) -> "TorchBackend":
    """A graph keeps no attention, so an export is opened in torch too, once."""
    backend: Any = reader.backend
    if not hasattr(backend, "source"):
        return backend
    require("allennlp")
    from qa_plugins.backends.opening import opened

    with _opening:
        if backend not in _twins:
            archive, overrides = backend.source
            with opened(archive, cuda_device=-1, overrides=overrides) as twin:
                _twins[backend] = twin.reader.backend  # type: ignore[assignment]
        return _twins[backend]


def _offsets(segment: Segment) -> list[tuple[int, int]]:
    starts, ends = (side[segment.start : segment.stop] for side in segment.text.offsets)
    cleaned = segment.text.cleaned
    edges = cleaned.starts_in_original(starts).tolist(), cleaned.ends_in_original(ends).tolist()
    return list(zip(*edges, strict=True))


def _best_window(reader: Reader, nbest: NBest) -> Window:
    (windows,) = reader.windower.windows([nbest.example])
    if isinstance(windows, BadRow):
        raise InputError(str(windows))
    for place, _ in nbest.entries[:1]:
        here = (each for each in windows if each.context_index == place.context_index)
        windows = [each for each in here if each.covering(place.start, place.end)] or windows
    return max(windows, key=lambda window: window.log_prior)
