"""The figures about one question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qa_plugins.analysis.figures import WIDTH, panels
from qa_plugins.analysis.inspection import AttentionMap, Inspection

_PASSAGE_TOKENS = 64  # as many as can be labelled across the page
_HEAD_TOKENS = 24


def _labels(words: Sequence[str]) -> list[str]:
    return [
        "".join(filter(str.isprintable, word))[:16] for word in words
    ]  # XML has no control codes


def _stretch(seen: Inspection, count: int) -> np.ndarray:
    """The no-answer token, and the positions around the likeliest start."""
    length = len(seen.passage)
    centre = 1 + int(seen.start[1:].argmax()) if length > 1 else 0
    first = max(min(centre - count // 2, length - count + 1), 1)
    return np.array([0, *range(first, min(first + count - 1, length))])


def _shown(words: list[str], seen: Inspection, count: int) -> np.ndarray:
    """All of the question that `words` starts with, and a stretch of the passage that ends it."""
    if words[-len(seen.passage) :] != seen.passage:
        return np.arange(min(len(words), _PASSAGE_TOKENS))
    before = len(words) - len(seen.passage)
    return np.concatenate([np.arange(min(before, count)), before + _stretch(seen, count)])


def _heat(
    axis: Any, found: AttentionMap, head: int, seen: Inspection, count: int, size: float
) -> None:
    rows, columns = (_shown(words, seen, count) for words in (found.rows, found.columns))
    axis.imshow(
        found.weights[head][np.ix_(rows, columns)],
        cmap="Blues",
        aspect="auto",
        vmin=0,
        interpolation="none",
    )
    axis.set_xticks(range(len(columns)), _labels([found.columns[i] for i in columns]), rotation=90)
    axis.set_yticks(range(len(rows)), _labels([found.rows[i] for i in rows]))
    axis.tick_params(length=0, labelsize=size)


def distributions(seen: Inspection) -> Figure:
    figure, (axis,) = panels(1, 2.6)
    shown = _stretch(seen, _PASSAGE_TOKENS)
    places = np.arange(len(shown))
    axis.bar(places - 0.2, seen.start[shown], 0.4, label="Start")
    axis.bar(places + 0.2, seen.end[shown], 0.4, label="End")
    axis.set_xticks(places, _labels([seen.passage[i] for i in shown]), rotation=90, fontsize=8)
    axis.set(ylabel="Probability", xlim=(-1, len(shown)))
    axis.legend(ncols=2)
    return figure


def similarities(seen: Inspection) -> Figure:
    height = 1.3 + 0.14 * min(len(seen.question), _PASSAGE_TOKENS)
    figure, axes = panels(len(seen.similarities), height, columns=1)
    for axis, found in zip(axes, seen.similarities, strict=True):
        _heat(axis, found, 0, seen, _PASSAGE_TOKENS, 8)
        axis.set_title(found.title)
    return figure


def heads(found: AttentionMap, seen: Inspection) -> Figure:
    count = len(found.weights)
    figure, axes = panels(count, 5.5, width=WIDTH * 0.6) if count == 1 else panels(count, 2.9)
    for head, axis in enumerate(axes):
        _heat(axis, found, head, seen, _HEAD_TOKENS, 8 if count == 1 else 6)
        axis.set_title(f"Head {head + 1}" if count > 1 else "")
    return figure
