"""Assembles the report as one HTML page that needs no other file."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from qa_plugins.analysis import figures
from qa_plugins.analysis.attention_figures import QuestionCharts
from qa_plugins.analysis.charts import Chart
from qa_plugins.analysis.error_list import error_list
from qa_plugins.analysis.statistics import Lengths, difference, estimates, groupings, is_unspaced
from qa_plugins.analysis.studies import MEASURES, Study, named_models, study, sweep_summaries
from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError


class Report(NamedTuple):
    page: str
    charts: list[Chart]


def build_report(
    models: Sequence[str],
    data: str,
    question_ids: Sequence[str] = (),
    cuda_device: int | None = None,
) -> Report:
    examples = read_examples(data, labelled=bool(models))
    chosen = _chosen(examples, question_ids, data) if models else []
    studies = [study(*pair, examples, chosen, cuda_device) for pair in named_models(models)]
    lengths, charts = Lengths.of(examples), []

    def images(chart: Chart) -> list[str]:
        charts.append(chart)
        encoded = (base64.b64encode(svg).decode() for svg in chart.svg_panels())
        return [f"data:image/svg+xml;base64,{each}" for each in encoded]

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["counted"] = lambda n, noun: f"{n:,} {noun}{'s' * (n != 1)}"
    page = environment.get_template("report.html").render(
        data=Path(data.partition("?")[0] if "://" in data else data).name,  # a query may hold a key
        questions=len(examples),
        passages=len({context for each in examples for context in each.contexts}),
        labelled=sum(each.answers is not None for each in examples),
        unanswerable=sum(each.answers == () for each in examples),
        absent=sum(bool(e.answers and not locate(e.answers, e.contexts)) for e in examples),
        unspaced=is_unspaced(examples),
        lengths=lengths,
        groupings=groupings(examples, lengths),
        studies=studies,
        table=[_scores(each, studies[0], examples) for each in studies],
        sweeps=sweep_summaries(models),
        errors=error_list(studies, examples),
        chosen=[(examples.index(each), each) for each in chosen],
        figures=figures,
        QuestionCharts=QuestionCharts,
        images=images,
    )
    return Report(page, charts)


def _chosen(examples: list[Example], ids: Sequence[str], data: str) -> list[Example]:
    """The named questions, or else the first answerable one and the first unanswerable one."""
    if not ids:
        firsts = {bool(each.answers): each for each in reversed(examples)}
        return [firsts[kind] for kind in (True, False) if kind in firsts]
    by_id = {str(each.id): each for each in examples}
    if missing := [name for name in ids if name not in by_id]:
        raise InputError(f"{data} has no question with the id {', '.join(missing)}")
    return [by_id[name] for name in dict.fromkeys(ids)]


def _scores(own: Study, first: Study, examples: list[Example]) -> dict[str, Any]:
    values, f1 = own.by_question(), MEASURES.index("F1")
    answered = np.flatnonzero([j.outcome.answerable and j.outcome.answered for j in own.judged])
    return {
        "name": own.name,
        "all": estimates(values, examples),
        "answered": estimates(values[answered, :2], [examples[index] for index in answered]),
        "answered_count": len(answered),
        "s": math.exp(min(own.log_factor, 700)),
        "gain": difference(values[:, f1] - first.by_question()[:, f1], examples),
    }
