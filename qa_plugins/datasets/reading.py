"""Streams examples out of a file, whichever layout it has."""

import io
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.datasets.json_files import json_values, peek_filled
from qa_plugins.datasets.layouts import example_from, rows_in
from qa_plugins.datasets.lines import lines_of
from qa_plugins.errors import InputError
from qa_plugins.files import open_bytes, seekable
from qa_plugins.memory import collector_paused

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls, and any with a password
_PROBLEMS_SHOWN = 10
_PROBLEMS_COUNTED = 10_000


def read_rows(location: str, needs_context: bool = True) -> Iterator[Example | BadRow]:
    """One item for each question, in file order. A bad row does not stop the others."""
    return (row for row, repeated in _rows(location, needs_context) if not repeated)


@collector_paused()
def read_examples(
    location: str, labelled: bool = True, needs_context: bool = True
) -> list[Example]:
    """All of a file, for training or scoring. Any bad row refuses the file."""
    from qa_plugins.datasets.spelling import respelt

    examples, problems = [], []
    tasks: dict[Any, Example] = {}
    for row, _ in _rows(location, needs_context):
        if isinstance(row, BadRow):
            problems.append(row)
        elif row.label_problem or (labelled and row.answers is None and not row.labelling_task):
            reason = "it has no 'answers' (an unanswerable question has an empty list)"
            problems.append(BadRow(row.label_problem or reason, row.id, row.place))
        else:
            row.answers = row.answers and respelt(row.answers, row.contexts)
            key = row.id, row.question, row.contexts
            task = tasks.setdefault(key, row) if row.labelling_task else row
            if task is row:
                examples.append(row)
            elif row.answers is not None:  # another labeller's
                task.answers = (*(task.answers or ()), *row.answers)
        if len(problems) == _PROBLEMS_COUNTED:
            break
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        rest = f"and {'at least ' * (len(problems) == _PROBLEMS_COUNTED)}{more:,} more"
        raise InputError("\n".join([*map(str, problems[:_PROBLEMS_SHOWN]), *[rest] * (more > 0)]))
    kept = [each for each in examples if each.answers is not None or not labelled]
    if skipped := len(examples) - len(kept):
        note = (
            f"left out {skipped:,} of {len(examples):,} questions, skipped or rejected in labelling"
        )
        print(f"{location}: {note}", file=sys.stderr)
    if not kept:
        raise InputError(f"{location} holds no {'labelled ' * (skipped > 0)}questions")
    return kept


def _rows(location: str, needs_context: bool) -> Iterator[tuple[Example | BadRow, bool]]:
    """Each row, and whether it only repeats an earlier one's task for another labeller."""
    name = "standard input" if location == "-" else location
    # A temporary database spills to disk, so memory stays flat however many rows there are.
    with (
        open_bytes(location) as stream,
        closing(sqlite3.connect("", check_same_thread=False)) as ids,
    ):
        ids.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, task) WITHOUT ROWID")
        for value, value_place in _values(stream, name, needs_context):
            for row, place in rows_in(value, value_place):
                example = (
                    row if isinstance(row, BadRow) else example_from(row, place, needs_context)
                )
                yield _checked_for_repeats(example, ids)


def _values(stream: io.BufferedReader, name: str, needs_context: bool) -> Iterator[tuple[Any, str]]:
    start = stream.peek(4)[:4]
    if start in (_PARQUET, *_WORKBOOKS):
        from qa_plugins.datasets.binary_files import parquet_rows, workbook_rows

        file = seekable(stream, name)
        return (
            parquet_rows(file, name)
            if start == _PARQUET
            else workbook_rows(file, name, needs_context)
        )
    first, lines = peek_filled(lines_of(stream, name))
    if first.startswith(("{", "[")):
        return json_values(lines, name)
    from qa_plugins.datasets.delimited import delimited_rows

    return delimited_rows(lines, name, needs_context) if first else iter(())


def _checked_for_repeats(
    row: Example | BadRow, ids: sqlite3.Connection
) -> tuple[Example | BadRow, bool]:
    if isinstance(row, BadRow) or row.id is None:
        return row, False
    key = str(row.id).encode("utf-8", "surrogatepass")
    task = hash((row.question, row.contexts)) if row.labelling_task else None
    if ids.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", (key, task)).rowcount:
        return row, False
    if ids.execute("SELECT 1 FROM ids WHERE id = ? AND task = ?", (key, task)).fetchone():
        return row, True
    return BadRow("an earlier question has the same id", row.id, row.place), False
