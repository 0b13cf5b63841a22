"""Reads a row's gold answers, as the tool that wrote them meant them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from qa_plugins.datasets.examples import Alias, Gold
from qa_plugins.datasets.matching import cuts_word
from qa_plugins.datasets.values import as_flag, as_offset, as_text, first, is_missing
from qa_plugins.errors import InputError

ANSWER_KEYS = ("answers", "answer", "answer_text", "answers.text")
START_KEYS = ("answer_start", "start", "answers.answer_start")
SPAN_KEYS = ("spans", "label", "labels", "entities")  # Prodigy's, and doccano's
LABEL_KEYS = (*ANSWER_KEYS, *START_KEYS, *SPAN_KEYS, "detected_answers", "plausible_answers")
TASK_KEYS = ("annotation_id", "_task_hash", "annotations")  # Label Studio's and Prodigy's


def answers(row: Mapping[str, Any], context: str) -> tuple[Gold, ...] | None:
    """Empty if the question is unanswerable, and None if nobody has said."""
    if is_labelling_task(row):
        return _task_answers(row, context)
    given = _given(row, context)
    impossible = as_flag(row.get("is_impossible"), "is_impossible")
    if impossible and given:
        raise InputError(f"'is_impossible' is true, but it has the answer {given[0].text!r:.60}")
    if impossible is False and given == ():
        raise InputError("'is_impossible' is false, but it has no answer")
    return () if impossible else given


def is_labelling_task(row: Mapping[str, Any]) -> bool:
    return "annotation_id" in row and "annotator" in row or "_task_hash" in row or _is_full(row)


def _is_full(row: Mapping[str, Any]) -> bool:
    return "annotations" in row and isinstance(row.get("data"), dict)


def _task_answers(row: Mapping[str, Any], context: str) -> tuple[Gold, ...] | None:
    if "_task_hash" in row:  # Prodigy, where `answer` is the labeller's verdict on `spans`
        return golds(row.get("spans"), context) if row.get("answer") == "accept" else None
    if _is_full(row):  # Label Studio's full export
        try:
            done = [each for each in row["annotations"] if not each.get("was_cancelled")]
            results = [result for each in done for result in each["result"] if "value" in result]
            marked = [each["value"] for each in results if "start" in each["value"]]
            typed = [
                each["value"].get("text")
                for each in results
                if each.get("from_name") in ANSWER_KEYS
            ]
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError("'annotations' is not in Label Studio's layout") from error
        if not done:
            return None
    elif is_missing(row["annotation_id"]):
        return None
    else:  # its short exports, where spans stand under the name that the project gave them
        marked = [span for value in row.values() if _are_spans(value) for span in value]
        typed = [row.get(key) for key in ANSWER_KEYS]
    return golds(marked, context) or tuple(g for each in typed for g in golds(each, context))


def _are_spans(value: Any) -> bool:
    return isinstance(value, list) and all(
        (isinstance(each, list) and len(each) == 3 and isinstance(each[0], int))
        or (isinstance(each, dict) and ("start" in each or "start_offset" in each))
        for each in value
    )


def _given(row: Mapping[str, Any], context: str) -> tuple[Gold, ...] | None:
    values = [row[key] for key in ANSWER_KEYS if key in row and not _is_null(row[key])]
    if not values and "context" in row and "answer_start" in row and "text" in row:
        values = [row["text"]]  # SQuAD, flattened
    values = values or [row[key] for key in SPAN_KEYS if key in row and _are_spans(row[key])]
    starts = first(row, START_KEYS)
    given = tuple(gold for value in values for gold in golds(value, context, starts))
    if row.get("detected_answers") is not None:  # MRQA trains on these, and scores on `answers`
        spans = tuple(_detected(row["detected_answers"], context))
        return (*spans, *(Alias(gold.text) for gold in given)) if spans else given
    return given if values else None


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _records(given: Any, key: str) -> list[Any]:
    """A list, also of the columns that Hugging Face makes of a list of objects."""
    if isinstance(given, dict) and isinstance(given.get(key), list):
        columns = {name: each for name, each in given.items() if isinstance(each, list) and each}
        if any(len(column) != len(given[key]) for column in columns.values()) and given[key]:
            raise InputError(f"the answers' {' and '.join(columns)} differ in number")
        return [{name: columns[name][i] for name in columns} for i in range(len(given[key]))]
    return [] if _is_null(given) else list(given) if isinstance(given, list | tuple) else [given]


def _detected(detected: Any, context: str) -> Iterator[Gold]:
    for answer in _records(detected, "text"):
        spans = _records(answer.get("char_spans"), "start") if isinstance(answer, dict) else []
        if not spans:
            yield from golds([answer], context)
        for span in spans:
            match span:
                case [int(start), int(last)] | {"start": int(start), "end": int(last)}:
                    yield _slice(context, start, last + 1)
                case _:
                    raise InputError("'char_spans' must hold pairs of numbers")


def golds(given: Any, context: str, starts: Any = None) -> tuple[Gold, ...]:
    """`starts` are the row's own offsets, for answers that are only text."""
    if not (items := _records(given, "text")):
        return ()
    starts = starts if isinstance(starts, list) else [starts]
    found = (
        _gold(item, context, starts[index] if len(starts) == len(items) else None)
        for index, item in enumerate(items)
    )
    return tuple(gold for gold in found if gold.text.strip())


def _gold(item: Any, context: str, start: Any) -> Gold:
    match item:
        case {"text": str(words), "answer_start": int(start)} if start >= 0:  # the commonest
            return Gold(words, start)
        case [start, end, _] | {"start_offset": start, "end_offset": end}:
            return _from_doccano(context, as_offset(start), as_offset(end))
        case dict():
            start, text = as_offset(first(item, START_KEYS)), item.get("text")
            if start is not None and "end" in item:
                return _marked(context, start, as_offset(item["end"]), text)
            item = text
    number = isinstance(item, int | float) and not isinstance(item, bool) and not _is_null(item)
    return Gold(str(item) if number else as_text(item, "answer"), as_offset(start))


def _marked(context: str, start: int, end: int | None, text: Any) -> Gold:
    if text is None:
        return _slice(context, start, end)
    if "\\n" in as_text(text, "answer") and text not in context:  # Label Studio escapes these
        text = text.replace("\\n", "\n")
    return Gold(text, start)


def _slice(context: str, start: int | None, end: int | None) -> Gold:
    if start is None or end is None or start < 0 or not context[start:end].strip():
        raise InputError(f"the answer at {start} to {end} covers no text")
    return Gold(context[start:end], start)


def _from_doccano(context: str, start: int | None, end: int | None) -> Gold:
    """Its page counts UTF-16 units, two for an emoji. Spans imported from Python count one."""
    if start is None or end is None or context.isascii():
        return _slice(context, start, end)
    units = context.encode("utf-16-le", "surrogatepass")
    converted = [
        len(units[: 2 * edge].decode("utf-16-le", "surrogatepass")) for edge in (start, end)
    ]

    def is_ragged(span: list[int]) -> bool:
        text = context[span[0] : span[1]]
        return (
            not text or text != text.strip() or span[1] > len(context) or cuts_word(context, *span)
        )

    return _slice(context, *min(converted, [start, end], key=is_ragged))
