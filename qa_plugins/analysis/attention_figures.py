"""The charts about one question. Passages run down the page, so that a phone can show them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from qa_plugins.analysis.charts import Chart, Frame, ems_in, fitted
from qa_plugins.analysis.inspection import AttentionMap, Inspection
from qa_plugins.datasets.examples import Example

_PASSAGE_TOKENS, _QUESTION_TOKENS, _HEAD_TOKENS = 40, 40, 16
_CELL, _LABEL_EMS = 0.145, 7.6  # inches for a token; the longest label
_LEFT, _RIGHT, _BOTTOM = 1.12, 0.1, 0.62
_START, _END, _DROPPED = "#1f77b4", "#ff7f0e", "#e4d9c5"
_SCALE = "Darker is more. All panels share one square-root scale."


class Token(NamedTuple):
    position: int  # among a map's rows or columns
    text: str
    dropped: bool = False


class QuestionCharts:
    def __init__(self, name: str, seen: Inspection, example: Example) -> None:
        self._name, self._seen = name, seen
        # A model's own pieces may be bytes, or [UNK], so labels come from the text.
        context = example.contexts[seen.context_index]
        self._question = [example.question[start:end] for start, end in seen.question_offsets]
        self._passage = [seen.passage[0], *(context[start:end] for start, end in seen.offsets[1:])]

    def _tokens(self, words: list[str], count: int) -> list[Token]:
        """Of `words`: the question, then no-answer and the passage around the likeliest start."""
        seen, length = self._seen, len(self._passage)
        if words == seen.question or words[-length:] != seen.passage:
            return [Token(*each) for each in enumerate(self._question[:count])]
        before = len(words) - length
        asked = [Token(*each) for each in enumerate(self._question[: min(before, count // 2)])]
        centre = 1 + int(seen.start[1:].argmax()) if length > 1 else 0
        first = max(min(centre - count // 2, length - count + 1), 1)
        places = 0, *range(first, min(first + count - 1, length))
        return asked + [Token(before + i, self._passage[i], seen.dropped[i]) for i in places]

    def _side(self, words: list[str]) -> str:
        texts = {"Question": self._seen.question, "Passage": self._seen.passage}
        return next((name for name in texts if texts[name] == words), "Question and passage")

    def distributions(self) -> Chart:
        rows = self._tokens(self._seen.passage, _PASSAGE_TOKENS)
        shown, places = [each.position for each in rows], np.arange(len(rows))

        def draw(axis: Axes) -> None:
            axis.barh(places - 0.2, self._seen.start[shown], 0.4, color=_START)
            axis.barh(places + 0.2, self._seen.end[shown], 0.4, color=_END)
            dropped = places[[each.dropped for each in rows]]
            axis.barh(dropped, 1, 1, color=_DROPPED, zorder=0)
            axis.set(xlim=(0, 1), xticks=[0, 0.25, 0.5, 0.75, 1])
            axis.xaxis.set_major_formatter("{x:g}")
            axis.xaxis.tick_top()
            axis.spines[["top"]].set_visible(True)
            axis.spines[["bottom"]].set_visible(False)
            _above(axis, "Probability", 0.26)
            _label_rows(axis, rows, "Passage")

        return Chart(
            f"{self._name} start and end",
            "Where the answer starts and ends",
            "The reader's probability for each token. The first row stands for having no answer.",
            [draw],
            _frame(rows, [])._replace(height=0.8 + _CELL * len(rows), top=0.5, bottom=0.3),
            [("start", _START), ("end", _END), *_key(rows)],
        )

    def across(self) -> Chart:
        maps = self._seen.similarities
        rows = self._tokens(self._seen.passage, _PASSAGE_TOKENS)
        columns = self._tokens(self._seen.question, _QUESTION_TOKENS)
        grids = {each.title: _cut(each.weights.mean(0).T, rows, columns) for each in maps}
        # An export and its twin in torch may prune a few tokens apart, so go by the map itself.
        for grid in grids.values() if any(self._seen.dropped) else ():
            unseen = grid.max(1) < 1e-20
            grid[unseen] = np.nan
            rows = [row._replace(dropped=gone) for row, gone in zip(rows, unseen, strict=True)]
        names = "Passage: attended to", "Question: attending"
        return Chart(
            f"{self._name} similarity",
            "Attention from the question to the passage",
            f"Each column shares out one question token's attention over the passage. {_SCALE}",
            _heat_maps(grids, rows, columns, names),
            _frame(rows, columns),
            _key(rows),
        )

    def heads(self, found: AttentionMap) -> Chart:
        rows, columns = (self._tokens(words, _HEAD_TOKENS) for words in (found.rows, found.columns))
        grids = {f"Head {n}": _cut(head, rows, columns) for n, head in enumerate(found.weights, 1)}
        names = f"{self._side(found.rows)}: attending", f"{self._side(found.columns)}: attended to"
        return Chart(
            f"{self._name} {found.title}",
            f"Self-attention: {found.title[:1].lower()}{found.title[1:]}",
            f"Each row is one token's attention. Some may go to tokens not shown. {_SCALE}",
            _heat_maps(grids, rows, columns, names),
            _frame(rows, columns),
        )


def _key(rows: Sequence[Token]) -> list[tuple[str, str]]:
    return [("dropped by token pruning", _DROPPED)] * any(each.dropped for each in rows)


def _frame(rows: Sequence[Token], columns: Sequence[Token]) -> Frame:
    width, height = _CELL * max(len(columns), 14), _CELL * max(len(rows), 11)
    top = _reach(columns) + 0.4
    return Frame(_LEFT + width + _RIGHT, top + height + _BOTTOM, _LEFT, _RIGHT, top, _BOTTOM)


def _cut(weights: np.ndarray, rows: Sequence[Token], columns: Sequence[Token]) -> np.ndarray:
    return weights[np.ix_([each.position for each in rows], [each.position for each in columns])]


def _heat_maps(
    grids: dict[str, np.ndarray], rows: list[Token], columns: list[Token], names: tuple[str, str]
) -> list[Any]:
    # The scale reaches 0.1 at least, or thinly spread attention would look strong.
    peak = max([0.1, *(np.nan_to_num(grid).max() for grid in grids.values())])

    def draw(title: str, axis: Axes) -> None:
        colours, scale = colormaps["Blues"].with_extremes(bad=_DROPPED), PowerNorm(0.5, 0, peak)
        cells = axis.imshow(grids[title], colours, scale, aspect="auto", interpolation="none")
        axis.spines[:].set(visible=True, color="#b8bfc9")
        axis.set_xticks([])
        for place, token in enumerate(columns):
            _label(
                axis, token, (place, 1), ("data", "axes fraction"), (0, 3), ha="left", rotation=90
            )
        _label_rows(axis, rows, names[0])
        _above(axis, names[1], _reach(columns), x=1, ha="right")
        _above(axis, fitted(title, 16), _reach(columns) + 0.19, x=1, ha="right", weight="bold")
        height = axis.bbox.height / axis.figure.dpi
        bar = axis.figure.colorbar(
            cells,
            axis.inset_axes((0, -0.17 / height, 0.95, 0.09 / height)),
            orientation="horizontal",
            ticks=peak * np.linspace(0, 1, 4) ** 2,
            format="{x:.2g}",
            label="Share of attention",
        )
        bar.ax.tick_params(labelsize=8)

    return [partial(draw, title) for title in grids]


def _reach(tokens: Sequence[Token]) -> float:
    """Inches from the cells to just beyond these labels."""
    return 0.12 + max((ems_in(fitted(t.text, _LABEL_EMS)) for t in tokens), default=0) * 8 / 72


def _label_rows(axis: Axes, rows: Sequence[Token], name: str) -> None:
    axis.set(yticks=[], ylim=(len(rows) - 0.5, -0.5))
    for place, token in enumerate(rows):
        _label(axis, token, (0, place), ("axes fraction", "data"), (-3, 0), ha="right")
    upright: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "center"}
    axis.annotate(
        name, (0, 0.5), (-72 * _reach(rows), 0), "axes fraction", "offset points", **upright
    )


def _label(axis: Axes, token: Token, at: Any, coordinates: Any, gap: Any, **style: Any) -> None:
    """Anchored at the chart's edge, so that in any font it grows away from the cells."""
    style |= {"rotation_mode": "anchor", "va": "center_baseline", "size": 8}
    style |= {"color": "#857657" if token.dropped else "black", "label": f"token {token.position}"}
    axis.annotate(fitted(token.text, _LABEL_EMS), at, gap, coordinates, "offset points", **style)


def _above(axis: Axes, text: str, inches: float, x: float = 0.5, **style: Any) -> None:
    style = {"ha": "center"} | style
    axis.annotate(text, (x, 1), (0, 72 * inches), "axes fraction", "offset points", **style)
