"""Draws each reader's F1 on dev-rest against its rate.

make bench DATA=dev-course.json ONLY="predict hub" | python -m benchmarks.plot
"""

import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

DOCS = Path(__file__).parents[1] / "docs"
HUB_NAME = "tinyroberta"
BELOW = {"bidaf", "bidaf_qanet"}  # labels that would meet a neighbour's


def rate(cell: str) -> float:
    return float(re.match(r"[\d.,]+", cell.rpartition(": ")[2]).group().replace(",", ""))


def main() -> None:
    figure = Figure((7, 3.8), layout="constrained")
    axis = figure.add_subplot(xscale="log", xlabel="Questions a second", ylabel="F1 on dev-rest")

    def point(label: str, speed: float, f1: float, colour: str) -> None:
        axis.plot(speed, f1, "o", color=colour)
        below = label in BELOW or colour == "grey"
        offset = {"xytext": (0, -13 if below else 6), "textcoords": "offset points"}
        axis.annotate(label, (speed, f1), ha="center", color=colour, **offset)

    for line in sys.stdin:
        job, name, _, ours, peer, *_ = [*(c.strip() for c in line.split("|")[1:]), *[""] * 5]
        scores = DOCS / "metrics" / f"{name}.rest.json"
        if job not in ("predict", "hub") or not scores.exists():
            continue
        f1 = json.loads(scores.read_text())["f1"]
        point(name, rate(ours), f1, "C0")
        if name == HUB_NAME:
            point("in the pipeline", rate(peer), f1, "grey")
        elif peer.startswith("stock-"):
            axis.axvline(rate(peer), ymax=0.5, color="grey", linestyle=":")
            place = {"transform": axis.get_xaxis_transform(), "rotation": 90, "ha": "right"}
            axis.text(rate(peer), 0.03, f"allennlp-models {name}", color="grey", **place)
    axis.margins(0.1, 0.12)
    axis.set_xticks([10, 20, 50, 100, 200])
    axis.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    figure.savefig(DOCS / "images" / "readers.png", dpi=130)


main()
