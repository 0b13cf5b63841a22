"""Turns the layouts of question answering data into examples.

They differ in nesting and in names, so one walk serves all: SQuAD, Hugging Face rows, MRQA,
Haystack, Label Studio, doccano and Prodigy.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from qa_plugins.datasets import labels
from qa_plugins.datasets.examples import BadRow, Example, Id
from qa_plugins.datasets.values import as_text, first, kind
from qa_plugins.errors import InputError

ID_KEYS = ("id", "qid", "question_id")
CONTEXT_KEYS = ("context", "passage", "text")
NESTING_KEYS = ("data", "paragraphs", "qas")
EXPECTED = (
    "rows with 'question' and 'context' (JSON Lines, a JSON list, CSV, TSV, Parquet or .xlsx), "
    "or SQuAD's data > paragraphs > qas"
)
_MAX_DEPTH = 10


def rows_in(value: Any, place: str, depth: int = 0) -> Iterator[tuple[Any, str]]:
    """Each flat row in a JSON value, with its place."""
    if depth > _MAX_DEPTH:
        yield BadRow(f"nested over {_MAX_DEPTH} deep; expected {EXPECTED}", place=place), place
    elif isinstance(value, list):
        for number, item in enumerate(value, start=1):
            yield from rows_in(item, f"{place}, item {number}", depth + 1)
    elif not isinstance(value, Mapping):
        found = f"found {kind(value)}; expected {EXPECTED}"
        yield value if isinstance(value, BadRow) else BadRow(found, place=place), place
    elif isinstance(value.get("qas"), list):
        shared = {key: value[key] for key in CONTEXT_KEYS if key in value}
        for number, row in enumerate(value["qas"], start=1):
            yield shared | row if isinstance(row, dict) else row, f"{place}, entry {number}"
    elif "question" not in value and isinstance(value.get("paragraphs"), list):
        for number, paragraph in enumerate(value["paragraphs"], start=1):
            yield from rows_in(paragraph, f"{place}, paragraph {number}", depth + 1)
    elif "question" not in value and isinstance(value.get("data"), list):
        yield from rows_in(value["data"], place, depth + 1)
    elif set(value) != {"header"}:  # MRQA's first line
        yield value, place


def example_from(row: Any, place: str = "", needs_context: bool = True) -> Example | BadRow:
    """Reads one flat row. If it needs no context and has none, its one passage is empty."""
    if not isinstance(row, Mapping):
        return BadRow(
            f"found {kind(row)}; expected a row with 'question' and 'context'", None, place
        )
    name: Id = None
    try:
        name = _id(first(row, ID_KEYS))
        if "question" not in row and isinstance(row.get("data"), dict):  # a Label Studio task
            row = {**row["data"], **row}
        if "question" not in row:
            found = ", ".join(map(str, list(row)[:12])) or "no keys"
            raise InputError(f"there is no 'question'. Found {found}; expected {EXPECTED}")
        question = as_text(row["question"], "question")
        contexts, sources = zip(*_passages(row, needs_context), strict=True)
        example = Example(
            question,
            contexts,
            id=name,
            listed_contexts=row.get("contexts") is not None,
            place=place,
            sources=sources if any(sources) else (),
            labelling_task=labels.is_labelling_task(row),
        )
    except InputError as error:
        return BadRow(str(error), name, place)
    try:
        if "plausible_answers" in row:
            example.plausible_answers = labels.golds(row["plausible_answers"], contexts[0])
        example.answers = labels.answers(row, contexts[0])
    except InputError as error:  # prediction has no use for labels, so it can still go ahead
        example.label_problem = str(error)
    return example


def _id(value: Any) -> Id:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or type(value) in (str, int):
        return None if value == "" else value
    raise InputError(f"'id' must be text or a whole number, but is {kind(value)}")


def _passages(row: Mapping[str, Any], needs_context: bool) -> list[tuple[str, str | None]]:
    """Each text, with its source if it names one."""
    several = row.get("contexts")
    if several is None:
        if not needs_context and first(row, CONTEXT_KEYS) is None:
            return [("", None)]
        if not any(key in row for key in CONTEXT_KEYS):
            raise InputError(f"there is no 'context'. Found {', '.join(map(str, list(row)[:12]))}")
        return [(as_text(first(row, CONTEXT_KEYS), "context"), None)]
    if first(row, ("context", "passage")) is not None:
        raise InputError("give 'context' or 'contexts', not both")
    if not isinstance(several, list | tuple):
        raise InputError(f"'contexts' must be a list of texts, but is {kind(several)}")
    return [_passage(each) for each in several] or [("", None)]


def _passage(item: Any) -> tuple[str, str | None]:
    if not isinstance(item, Mapping):
        return as_text(item, "contexts"), None
    if "text" not in item:
        raise InputError("an object in 'contexts' needs 'text', and may have 'source'")
    source = item.get("source")
    return as_text(item["text"], "text"), None if source is None else as_text(source, "source")
