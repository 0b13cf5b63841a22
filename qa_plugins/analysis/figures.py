"""The figures about data and scores. Each function returns a matplotlib Figure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qa_plugins.analysis.statistics import Lengths
from qa_plugins.analysis.studies import MEASURES, Study
from qa_plugins.answering.evaluation import reliability

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a user's text is only a dollar sign
    "svg.fonttype": "none",  # the viewer's fonts cover scripts that matplotlib's does not
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
WIDTH = 11  # inches


def panels(
    count: int, height: float = 2.8, columns: int = 4, width: float = WIDTH
) -> tuple[Figure, list[Any]]:
    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = Figure((width, height * rows))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def lengths(found: Lengths) -> Figure:
    figure, axes = panels(4, 2.4)
    parts = (found.context, found.question, found.answer[found.answer > 0], found.words)
    names = ("Context tokens", "Question tokens", "Answer tokens", "Characters in a word")
    for axis, values, name in zip(axes, parts, names, strict=True):
        axis.set(xlabel=name, ylabel="Words" if values is found.words else "Questions")
        if len(values):
            top = int(np.percentile(values, 99.5, method="higher"))
            step = top // 40 + 1
            axis.hist(np.minimum(values, top), np.arange(0, top + step + 1, step) - 0.5)
            axis.set_title(f"median {np.median(values):,.0f}, longest {values.max():,}")
            for side in (axis.xaxis, axis.yaxis):
                side.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def learning_curves(studies: Sequence[Study]) -> Figure:
    keys = {
        "Training loss": "training_loss",
        "Validation loss": "validation_loss",
        "Validation EM": "validation_exact",
        "Validation F1": "validation_f1",
    }
    figure, axes = panels(len(keys), 2.4)
    for axis, (title, key) in zip(axes, keys.items(), strict=True):
        for each in studies:
            points = [
                (metrics["epoch"] + 1, metrics[key]) for metrics in each.epochs if key in metrics
            ]
            axis.plot(
                *np.reshape(points, (-1, 2)).T,
                "o-",
                markersize=4,
                label=each.name if points else None,
            )
        axis.set(title=title, xlabel="Epoch")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes[0].legend()
    return figure


def confusion(studies: Sequence[Study]) -> Figure:
    figure, axes = panels(len(studies), 2.2, 3, WIDTH * min(len(studies), 3) / 3)
    for axis, each in zip(axes, studies, strict=True):
        counts = np.array(
            [
                [each.scores[f"{kind}_{did}"] for did in ("answered", "abstained")]
                for kind in ("HasAns", "NoAns")
            ]
        )
        axis.imshow(counts, cmap="Blues", vmin=0, vmax=counts.sum() / 2, aspect="auto")
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > 0.3 * counts.sum() else "black"
            axis.text(
                column,
                row,
                f"{count:,}\n{count / counts.sum():.0%}",
                ha="center",
                va="center",
                color=colour,
            )
        axis.set_xticks([0, 1], ["Answered", "Abstained"])
        axis.set_yticks([0, 1], ["Answerable", "Unanswerable"])
        axis.set_title(each.name)
    return figure


def against_factor(studies: Sequence[Study]) -> Figure:
    figure, axes = panels(len(MEASURES))
    for index, each in enumerate(studies):
        if each.log_factor == -math.inf:
            continue  # it never abstains
        grid = np.linspace(min(-4, each.log_factor - 1), max(8, each.log_factor + 1), 49)
        curves = np.array([each.by_question(log_factor).mean(0) for log_factor in grid]).T
        for axis, curve, own in zip(axes, curves, each.by_question().mean(0), strict=True):
            axis.plot(np.exp(grid), curve, color=f"C{index}", label=each.name)
            axis.plot(math.exp(each.log_factor), own, "o", color=f"C{index}")
    for axis, title in zip(axes, MEASURES, strict=True):
        axis.set(title=title, xlabel="No-answer factor s", xscale="log")
        axis.xaxis.set_major_formatter("{x:g}")
    axes[0].legend()
    return figure


def reliability_diagram(studies: Sequence[Study]) -> Figure:
    figure, (diagram, spread) = panels(2, 3.2, width=WIDTH * 0.75)
    diagram.plot([0, 1], [0, 1], ":", color="grey")
    for each in studies:
        _, outcomes, confidences = zip(*each.judged, strict=True)
        sizes, claimed, right = reliability(
            confidences, [outcome.score.exact for outcome in outcomes]
        )
        diagram.plot(
            claimed,
            right,
            "o-",
            markersize=4,
            label=f"{each.name} (error {each.scores['calibration_error']:.3f})",
        )
        spread.plot(claimed, sizes, "o-", markersize=4)
    diagram.set(xlabel="Confidence", ylabel="Share that is an exact match")
    spread.set(xlabel="Confidence", ylabel="Questions in the bin", xlim=(0, 1), ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def by_group(studies: Sequence[Study], groupings: dict[str, dict[str, np.ndarray]]) -> Figure:
    figure, axes = panels(len(groupings), 2.5, columns=2)
    width = 0.8 / len(studies)
    for index, each in enumerate(studies):
        f1 = each.by_question()[:, MEASURES.index("F1")]
        for axis, (title, groups) in zip(axes, groupings.items(), strict=True):
            places = np.arange(len(groups))
            heights = [f1[mask].mean() for mask in groups.values()]
            axis.bar(places - 0.4 + (index + 0.5) * width, heights, width, label=each.name)
            labels = [
                f"{name} n={mask.sum():,}".replace(" ", "\n") for name, mask in groups.items()
            ]
            axis.set_xticks(places, labels, fontsize=7.5)
            axis.set(title=title, ylabel="F1", ylim=(0, 100))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
