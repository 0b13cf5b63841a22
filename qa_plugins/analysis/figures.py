"""The charts about data and scores."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from qa_plugins.analysis.charts import Chart, Frame, fitted
from qa_plugins.analysis.statistics import Lengths
from qa_plugins.analysis.studies import MEASURES, Study
from qa_plugins.answering.evaluation import reliability

_THIRD = Frame(width=3.55, height=2.6)  # of the page; a phone holds one
_CURVES = {
    "Training loss": "training_loss",
    "Validation loss": "validation_loss",
    "Validation EM": "validation_exact",
    "Validation F1": "validation_f1",
}


def _colour(index: int) -> str:
    """The ten usual colours, and then their pale forms."""
    return to_hex(colormaps["tab20"](2 * index % 20 + index // 10 % 2))


def _key(studies: Sequence[Study]) -> list[tuple[str, str]]:
    return [(each.name, _colour(index)) for index, each in enumerate(studies)]


def lengths(found: Lengths) -> Chart:
    def draw(values: np.ndarray, name: str, axis: Axes) -> None:
        top = int(np.percentile(values, 99.5, method="higher"))
        step = top // 40 + 1
        counts, edges = np.histogram(np.minimum(values, top), np.arange(0, top + step + 1, step))
        axis.stairs(counts, edges - 0.5, fill=True)
        axis.set(xlabel=name, ylabel="Tokens" if values is found.words else "Questions")
        axis.set_title(f"median {np.median(values):,.0f}, longest {values.max():,}", size=9, x=0.42)
        for side in (axis.xaxis, axis.yaxis):
            side.set_major_locator(MaxNLocator(4, integer=True))
            side.set_major_formatter(lambda n, _: f"{n / 1000:g}k" if n >= 1000 else f"{n:g}")

    parts = {
        "Tokens in the passage": found.context,
        "Tokens in the question": found.question,
        "Tokens in the answer": found.answer[found.answer > 0],
        "Characters in a token": found.words,
    }
    panels = [partial(draw, values, name) for name, values in parts.items() if len(values)]
    caption = "A token is a word or a punctuation mark. The last bar takes in the longest 0.5%."
    return Chart("lengths", "Lengths", caption, panels)


def learning_curves(studies: Sequence[Study]) -> Chart:
    def draw(name: str, key: str, axis: Axes) -> None:
        for index, each in enumerate(studies):
            points = [(epoch["epoch"] + 1, epoch[key]) for epoch in each.epochs if key in epoch]
            axis.plot(*np.reshape(points, (-1, 2)).T, "o-", markersize=4, color=_colour(index))
        axis.set(xlabel="Epoch", ylabel=name)
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))

    recorded = {key for each in studies for epoch in each.epochs for key in epoch}
    return Chart(
        "learning curves",
        "Learning curves",
        "On each run's own training and validation data, not on this file.",
        [partial(draw, name, key) for name, key in _CURVES.items() if key in recorded],
        key=[entry for entry, each in zip(_key(studies), studies, strict=True) if each.epochs],
    )


def confusion(studies: Sequence[Study]) -> Chart:
    def draw(each: Study, axis: Axes) -> None:
        kinds, choices = ("HasAns", "NoAns"), ("answered", "abstained")
        counts = np.array([[each.scores[f"{kind}_{did}"] for did in choices] for kind in kinds])
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        cells = axis.imshow(
            shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none"
        )
        for (row, column), share in np.ndenumerate(shares):
            text = f"{counts[row, column]:,}" + f"\n{share:.0%}" * bool(counts[row].any())
            colour = "white" if share > 0.6 else "black"
            axis.text(column, row, text, ha="center", va="center", color=colour)
        axis.set_xticks([0, 1], ["answered", "abstained"])
        axis.set_yticks([0, 1], ["yes", "no"])
        axis.set(title=fitted(each.name, 22), xlabel="The reader", ylabel="Has an answer")
        scale = axis.inset_axes((1.05, 0, 0.05, 1))
        axis.figure.colorbar(cells, scale, format=PercentFormatter(1), label="Share of the row")

    return Chart(
        "confusion",
        "What each reader did",
        "Questions that it answered or abstained on. Top left and bottom right are right choices.",
        [partial(draw, each) for each in studies],
        _THIRD._replace(height=2.2, left=0.62, right=0.9),
    )


def against_factor(studies: Sequence[Study]) -> Chart:
    curves = {}
    for index, each in enumerate(studies):
        if abs(each.log_factor) < 100:  # else it never abstains, or always does
            grid = np.linspace(min(-4, each.log_factor - 1), max(8, each.log_factor + 1), 49)
            curves[index] = np.exp(grid), np.array([each.by_question(at).mean(0) for at in grid])

    def draw(measure: int, axis: Axes) -> None:
        for index, (factors, scores) in curves.items():
            own = (
                math.exp(studies[index].log_factor),
                studies[index].by_question()[:, measure].mean(),
            )
            axis.plot(factors, scores[:, measure], color=_colour(index))
            axis.plot(*own, "o", color=_colour(index))
        axis.set(xlabel="No-answer factor s", ylabel=MEASURES[measure], xscale="log")
        axis.xaxis.set_major_formatter("{x:g}")
        axis.xaxis.set_minor_locator(NullLocator())

    return Chart(
        "scores against s",
        "Scores under other values of s",
        "A higher s abstains more often. A dot marks the value that is stored in the model.",
        [partial(draw, measure) for measure in range(len(MEASURES)) if curves],
        _THIRD._replace(top=0.1),
        [_key(studies)[index] for index in curves],
    )


def reliability_diagram(studies: Sequence[Study]) -> Chart:
    bins = [
        reliability(
            [j.confidence for j in each.judged], [j.outcome.score.exact for j in each.judged]
        )
        for each in studies
    ]

    def draw(name: str, row: int, axis: Axes) -> None:
        for index, each in enumerate(bins):
            axis.plot(each[1], each[row], "o-", markersize=4, color=_colour(index), clip_on=False)
        if row:
            axis.plot([0, 1], [0, 1], ":", color="grey")
        else:
            axis.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set(xlabel="Confidence", ylabel=name, xlim=(0, 1), ylim=(0, 1 if row else None))

    return Chart(
        "reliability",
        "Whether confidence can be trusted",
        "Questions are put in ten bins by confidence. It is honest on the dotted line, and too "
        "high below it; a bin of few questions says little. The error is the mean gap.",
        [
            partial(draw, "Share that is an exact match", 2),
            partial(draw, "Questions in the bin", 0),
        ],
        _THIRD._replace(top=0.1),
        [
            (f"{each.name} (error {each.scores['calibration_error']:.3f})", _colour(index))
            for index, each in enumerate(studies)
        ],
    )


def by_group(studies: Sequence[Study], groupings: dict[str, dict[str, np.ndarray]]) -> Chart:
    scores = [each.by_question()[:, MEASURES.index("F1")] for each in studies]
    thickness = 0.8 / len(studies)

    def draw(name: str, axis: Axes) -> None:
        groups = groupings[name]
        places = np.arange(len(groups))
        for index, f1 in enumerate(scores):
            means = [f1[mask].mean() for mask in groups.values()]
            shifted = places - 0.4 + (index + 0.5) * thickness
            axis.barh(shifted, means, thickness, color=_colour(index))
        labels = [f"{group} ({mask.sum():,})" for group, mask in groups.items()]
        axis.set_yticks(places, labels, fontsize=8)
        axis.set(xlabel="F1", xlim=(0, 100), ylim=(len(groups) - 0.5, -0.5))
        axis.set_title(name, loc="right")

    most = max(map(len, groupings.values()), default=0)
    return Chart(
        "scores by group",
        "F1 by question word and by length",
        "Each group's number of questions is in brackets. A small group's score is mostly chance.",
        [partial(draw, name) for name in groupings],
        Frame(height=0.8 + most * max(0.2, 0.07 * len(studies)), left=1.25, right=0.18),
        _key(studies),
    )
