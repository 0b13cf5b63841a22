"""The data behind the report's list of errors."""

from collections.abc import Sequence
from typing import Any

from qa_plugins.analysis.statistics import question_word
from qa_plugins.analysis.studies import Study
from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.scoring import Outcome


def error_list(studies: Sequence[Study], examples: list[Example]) -> dict[str, Any]:
    """Each passage is stored once, and the page's script marks the spans."""
    passages: dict[str, int] = {}
    rows = []
    for model, each in enumerate(studies):
        for example, answer, judged in zip(examples, each.answers, each.judged, strict=True):
            if judged.outcome.score.exact:
                continue
            golds = (locate([gold], example.contexts) for gold in example.answers or ())
            spans = [("gold", *place[:3]) for place in golds if place]
            if answer.start is not None and answer.end is not None:
                spans.append(("predicted", answer.context_index or 0, answer.start, answer.end))
            rows.append(
                {
                    "model": model,
                    "kind": _kind(judged.outcome),
                    "word": question_word(example.question),
                    "id": None if example.id is None else str(example.id),
                    "question": example.question,
                    "golds": list(dict.fromkeys(gold.text for gold in example.answers or ())),
                    "answer": answer.answer,
                    "confidence": round(answer.confidence, 2),
                    "passages": [passages.setdefault(p, len(passages)) for p in example.contexts],
                    "spans": [
                        [name, index, *(_in_utf16(example.contexts[index], at) for at in edges)]
                        for name, index, *edges in dict.fromkeys(spans)
                    ],
                }
            )
    return {"models": [each.name for each in studies], "passages": list(passages), "rows": rows}


def _kind(outcome: Outcome) -> str:
    if outcome.answered != outcome.answerable:
        return "Answered an unanswerable question" if outcome.answered else "Abstained wrongly"
    return "Wrong span" if outcome.score.f1 == 0 else "Partly right"


def _in_utf16(text: str, offset: int) -> int:
    """As JavaScript counts."""
    return len(text[:offset].encode("utf-16-le", "surrogatepass")) // 2
