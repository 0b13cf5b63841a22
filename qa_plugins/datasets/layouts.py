"""Turns the JSON layouts of question answering data into examples.

They differ in nesting and in names, so one walk serves all: SQuAD, Hugging Face rows, MRQA,
Haystack, Label Studio, doccano and Prodigy.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from qa_plugins.datasets.examples import BadRow, Example, Gold, Id
from qa_plugins.errors import InputError

ID_KEYS = ("id", "qid", "question_id")
CONTEXT_KEYS = ("context", "passage", "text")
ANSWER_KEYS = ("answers", "answer", "answer_text")
START_KEYS = ("answer_start", "start")
_SPAN_KEYS = ("spans", "label")  # Prodigy, doccano and Label Studio's short export
EXPECTED = (
    "rows with 'question' and 'context' (JSON Lines, a JSON list, CSV or TSV), "
    "or SQuAD's data > paragraphs > qas"
)


def examples_in(value: Any, place: str, needs_context: bool = True) -> Iterator[Example | BadRow]:
    if isinstance(value, list):
        for number, item in enumerate(value, start=1):
            yield from examples_in(item, f"{place}, item {number}", needs_context)
    elif not isinstance(value, Mapping):
        yield BadRow(f"found {_kind(value)}; expected {EXPECTED}", place=place)
    elif isinstance(value.get("qas"), list):
        shared = {key: value[key] for key in CONTEXT_KEYS if key in value}
        for number, row in enumerate(value["qas"], start=1):
            row = shared | row if isinstance(row, dict) else row
            yield example_from(row, f"{place}, entry {number}", needs_context)
    elif "question" not in value and isinstance(value.get("paragraphs"), list):
        for number, paragraph in enumerate(value["paragraphs"], start=1):
            yield from examples_in(paragraph, f"{place}, paragraph {number}", needs_context)
    elif "question" not in value and isinstance(value.get("data"), list):
        yield from examples_in(value["data"], place, needs_context)
    elif set(value) != {"header"}:  # MRQA's first line
        yield example_from(value, place, needs_context)


def example_from(row: Any, place: str = "", needs_context: bool = True) -> Example | BadRow:
    """Reads one flat row. If it needs no context and has none, its one passage is empty."""
    if not isinstance(row, Mapping):
        return BadRow(
            f"found {_kind(row)}; expected a row with 'question' and 'context'", None, place
        )
    name: Id = None
    try:
        name = _id(_first(row, ID_KEYS))
        if "question" not in row and isinstance(row.get("data"), dict):
            row = _from_label_studio(row)
        if "question" not in row:
            found = ", ".join(map(str, list(row)[:12])) or "no keys"
            raise InputError(f"there is no 'question'. Found {found}; expected {EXPECTED}")
        question = _text(row["question"], "question")
        contexts, sources = zip(*_passages(row, needs_context), strict=True)
        example = Example(
            question,
            contexts,
            sources=sources if any(sources) else (),
            id=name,
            listed_contexts=row.get("contexts") is not None,
            place=place,
        )
    except InputError as error:
        return BadRow(str(error), name, place)
    try:
        example.plausible_answers = _golds(row.get("plausible_answers") or [], example.contexts)
        example.answers = _answers(row, example.contexts)
    except InputError as error:  # prediction has no use for labels, so it can still go ahead
        example.label_problem = str(error)
    return example


def _first(row: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if row.get(key) is not None:
            return row[key]
    return None


def _kind(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
    return "null" if value is None else kinds.get(type(value), f"the value {value!r:.40}")


def _id(value: Any) -> Id:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or type(value) in (str, int):
        return None if value == "" else value
    raise InputError(f"'id' must be text or a whole number, but is {_kind(value)}")


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"'{name}' must be text, but is {_kind(value)}")
    return value


def _passages(row: Mapping[str, Any], needs_context: bool) -> list[tuple[str, str | None]]:
    """Each text, with its source if it names one."""
    several = row.get("contexts")
    if several is None:
        if not needs_context and _first(row, CONTEXT_KEYS) is None:
            return [("", None)]
        if not any(key in row for key in CONTEXT_KEYS):
            raise InputError(f"there is no 'context'. Found {', '.join(map(str, list(row)[:12]))}")
        return [(_text(_first(row, CONTEXT_KEYS), "context"), None)]
    if _first(row, ("context", "passage")) is not None:
        raise InputError("give 'context' or 'contexts', not both")
    if not isinstance(several, list | tuple):
        raise InputError(f"'contexts' must be a list of texts, but is {_kind(several)}")
    return [_passage(each) for each in several] or [("", None)]


def _passage(item: Any) -> tuple[str, str | None]:
    if not isinstance(item, Mapping):
        return _text(item, "contexts"), None
    if "text" not in item:
        raise InputError("an object in 'contexts' needs 'text', and may have 'source'")
    source = item.get("source")
    return _text(item["text"], "text"), None if source is None else _text(source, "source")


def _from_label_studio(task: Mapping[str, Any]) -> dict[str, Any]:
    try:
        done = [each for each in task.get("annotations", []) if not each.get("was_cancelled")]
        values = [result["value"] for each in done for result in each["result"]]
        spans = [value for value in values if "start" in value]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError("'annotations' is not in Label Studio's layout") from error
    return {**task["data"], "answers": spans if done else None}


def _answers(row: Mapping[str, Any], contexts: tuple[str, ...]) -> tuple[Gold, ...] | None:
    given = _given_answers(row, contexts)
    if str(row.get("is_impossible", "")).strip().lower() not in ("true", "1", "yes"):
        return given
    if given:
        raise InputError(f"'is_impossible' is true, but it has the answer {given[0].text!r:.60}")
    return ()


def _given_answers(row: Mapping[str, Any], contexts: tuple[str, ...]) -> tuple[Gold, ...] | None:
    if "_task_hash" in row:  # Prodigy, where `answer` is the annotator's verdict on `spans`
        return _golds(row.get("spans") or [], contexts) if row.get("answer") == "accept" else None
    given = _first(row, (*ANSWER_KEYS, *_SPAN_KEYS))
    if given is None and "context" in row and "answer_start" in row:  # SQuAD, flattened
        given = row.get("text")
    if "detected_answers" in row:  # MRQA scores against `answers` and trains on these
        located = _golds(row["detected_answers"], contexts)
        texts = {gold.text for gold in located}
        return located + tuple(g for g in _golds(given or [], contexts) if g.text not in texts)
    if given is None:
        return None
    if not isinstance(given, list | tuple | dict):
        given = {"text": given, "answer_start": _first(row, START_KEYS)}
    return _golds(given, contexts)


def _golds(given: Any, contexts: tuple[str, ...]) -> tuple[Gold, ...]:
    if isinstance(given, dict) and isinstance(given.get("text"), list):  # Hugging Face's columns
        starts = _first(given, START_KEYS) or [None] * len(given["text"])
        if not isinstance(starts, list) or len(starts) != len(given["text"]):
            raise InputError("'answers' needs one 'answer_start' for each 'text'")
        given = [{"text": t, "start": s} for t, s in zip(given["text"], starts, strict=True)]
    items = given if isinstance(given, list | tuple) else [given]
    golds = (_gold(item, contexts[0]) for item in items)
    return tuple(gold for gold in golds if gold.text.strip())


def _gold(item: Any, context: str) -> Gold:
    if isinstance(item, list) and len(item) == 3:  # doccano: start, end, label
        item = {"start": item[0], "end": item[1]}
    if not isinstance(item, dict):
        item = {"text": item}
    start, text = _offset(_first(item, START_KEYS)), item.get("text")
    match item.get("char_spans"):
        case [[first, *_], *_]:
            start = _offset(first)
    if text is None and start is not None and item.get("end") is not None:
        text = context[start : _offset(item["end"])]
        if not text.strip():
            raise InputError(f"the answer at {start} to {item['end']} covers no text")
    return Gold(str(text) if type(text) in (int, float) else _text(text, "answer"), start)


def _offset(value: Any) -> int | None:
    if str(value).strip().lower() in ("", "none", "null", "nan", "na", "n/a"):
        return None
    try:
        offset = int(float(value))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"'answer_start' must be a number, but is {value!r:.40}") from None
    return offset if offset >= 0 else None
