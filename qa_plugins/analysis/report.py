"""Assembles the report as one HTML page that needs no other file."""

import base64
import io
import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from qa_plugins.analysis import attention_figures, figures
from qa_plugins.analysis.statistics import Lengths, bootstrap, groupings, question_word
from qa_plugins.analysis.studies import Study, short_names, study
from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError


def build_report(
    models: Sequence[str],
    data: str,
    question_ids: Sequence[str] = (),
    cuda_device: int | None = None,
    figure_folder: Path | None = None,
    figure_format: str = "png",
) -> str:
    examples = read_examples(data, labelled=bool(models))
    chosen = _chosen(examples, question_ids, data) if models else []
    names = short_names(models)
    studies = [
        study(*pair, examples, chosen, cuda_device) for pair in zip(models, names, strict=True)
    ]
    lengths = Lengths.of(examples)

    def image(figure: Figure, name: str) -> str:
        if figure_folder is not None:
            figure_folder.mkdir(parents=True, exist_ok=True)
            figure.savefig(
                figure_folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:150]}.{figure_format}",
                dpi=150,
            )
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
    template = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    ).get_template("report.html")
    with matplotlib.rc_context(figures.STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|No artists with labels|Matplotlib currently does not"
        )
        return template.render(
            data=Path(data).name,
            examples=examples,
            passages=len({each.contexts for each in examples}),
            unanswerable=sum(each.answers == () for each in examples),
            unlabelled=sum(each.answers is None for each in examples),
            lengths=lengths,
            groupings=groupings(examples, lengths),
            studies=studies,
            table=_score_table(studies, examples),
            errors=_errors(studies, examples),
            chosen=[(examples.index(each), each) for each in chosen],
            figures=figures,
            attention_figures=attention_figures,
            image=image,
        )


def _chosen(examples: list[Example], ids: Sequence[str], data: str) -> list[Example]:
    """The named questions, or else the first answerable one and the first unanswerable one."""
    if not ids:
        firsts = {bool(each.answers): each for each in reversed(examples)}
        return [firsts[kind] for kind in (True, False) if kind in firsts]
    by_id = {str(each.id): each for each in examples}
    if missing := [name for name in ids if name not in by_id]:
        raise InputError(f"{data} has no question with the id {', '.join(missing)}")
    return [by_id[name] for name in dict.fromkeys(ids)]


def _score_table(studies: Sequence[Study], examples: list[Example]) -> list[dict[str, Any]]:
    rows = []
    for each in studies:
        values = each.by_question()
        values = np.column_stack([values, values[:, 1] - studies[0].by_question()[:, 1]])
        cells = list(zip(values.mean(0), *bootstrap(values, examples), strict=True))
        factor = math.exp(min(each.log_factor, 700))
        rows.append(
            {
                "name": each.name,
                "cells": cells[:3],
                "gain": cells[3],
                "scores": each.scores,
                "s": factor,
            }
        )
    return rows


def _errors(studies: Sequence[Study], examples: list[Example]) -> dict[str, Any]:
    """Each passage is stored once, and the page's script marks the spans."""
    passages: dict[str, int] = {}
    rows = []
    for model, each in enumerate(studies):
        for example, answer, (_, outcome, _) in zip(
            examples, each.answers, each.judged, strict=True
        ):
            if outcome.score.exact:
                continue
            kind = "Wrong span" if outcome.score.f1 == 0 else "Partly right"
            if outcome.answered != outcome.answerable:
                kind = (
                    "Answered an unanswerable question" if outcome.answered else "Abstained wrongly"
                )
            numbers = [passages.setdefault(text, len(passages)) for text in example.contexts]
            gold = locate(example.answers or (), example.contexts)
            rows.append(
                {
                    "model": model,
                    "kind": kind,
                    "word": question_word(example.question),
                    "id": example.id,
                    "question": example.question,
                    "golds": list(dict.fromkeys(text for text, _ in example.answers or ())),
                    "answer": answer.answer,
                    "confidence": round(answer.confidence, 2),
                    "passage": numbers[0],
                    "gold": gold and [numbers[gold.context_index], gold.start, gold.end],
                    "predicted": answer.answer
                    and [numbers[answer.context_index or 0], answer.start, answer.end],
                }
            )
    return {"models": [each.name for each in studies], "passages": list(passages), "rows": rows}
