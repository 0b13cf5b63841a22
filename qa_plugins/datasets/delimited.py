"""Reads CSV and TSV. A stray quote or delimiter costs its own row, and never merges or cuts any."""

import csv
import itertools
from collections.abc import Iterator
from typing import Any

from qa_plugins.datasets import labels, layouts, tables
from qa_plugins.datasets.examples import BadRow
from qa_plugins.datasets.lines import NOT_UTF8, undecoded
from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError

_QUOTING = 'A cell that holds " must be in quotes, with its own quotes doubled'


def delimited_rows(
    lines: Iterator[str], name: str, needs_context: bool
) -> Iterator[tuple[Any, str]]:
    """Each row with its place in the file."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    header, delimiter, skipped = _find_header(lines, name, needs_context)
    for cells, number in _records(lines, header, delimiter, skipped + 1):
        place = f"{name}, line {number}"
        try:
            if isinstance(cells, str):
                raise InputError(f"{cells}. {_QUOTING}")
            if tables.is_row(header, cells):
                yield _row(header, cells, delimiter), place
        except InputError as error:
            yield BadRow(str(error), place=place), place


def _find_header(
    lines: Iterator[str], name: str, needs_context: bool
) -> tuple[list[str], str, int]:
    first = ""
    for number, line in enumerate(itertools.islice(lines, tables.ROWS_ABOVE_HEADER), start=1):
        first = first or line.strip()
        for delimiter in "\t,;|":  # a tab first, so that a lone column of questions may hold commas
            cells = _cells(line[:100_000], delimiter)
            if header := tables.header_in(cells, f"{name}, line {number}", needs_context):
                return header, delimiter, number
    is_text = first[:80].replace("\t", " ").isprintable()
    found = f"It starts with {first[:80]!r}" if is_text else "It is not UTF-8 text"
    raise InputError(f"{name}: unknown layout. {found}; expected {layouts.EXPECTED}")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter), [])


def _records(
    lines: Iterator[str], header: list[str], delimiter: str, number: int
) -> Iterator[tuple[list[str] | str, int]]:
    """Each record's cells, or what is wrong with its quotes, and the number of its first line."""
    taken: list[str] = []
    again: list[str] = []

    def take() -> Iterator[str]:
        while (line := again.pop() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            cells = next(csv.reader(take(), delimiter=delimiter, strict=True), None)
            if cells is None:
                return
            if _are_rows(taken, header, delimiter):
                raise csv.Error(f"a quote opens here, and closes on line {number + len(taken) - 1}")
            yield cells, number
        except csv.Error as error:
            yield str(error), number
            if (
                len(taken) > 1
            ):  # the lines that the quote swallowed; the last may start a longer row
                again.append(taken.pop())
                for swallowed, line in enumerate(taken[1:], start=number + 1):
                    yield _cells(line, delimiter), swallowed
        number += len(taken)
        taken.clear()


def _are_rows(lines: list[str], header: list[str], delimiter: str) -> bool:
    """Whether the lines of one record are more likely rows that two stray quotes have joined."""
    if len(lines) == 1 or lines[0].count(delimiter) < len(header) - 1:
        return False
    later = [_cells(line, delimiter) for line in lines[1:] if line.strip()]
    questions = [each[header.index("question")] for each in later if len(each) == len(header)]
    asks = any(question.rstrip().endswith(("?", "\uff1f", "\u061f")) for question in questions)
    return asks or (delimiter == "\t" and len(header) > 1 and len(questions) == len(later))


def _row(header: list[str], cells: list[str], delimiter: str) -> dict[str, Any]:
    if any(map(undecoded, cells)):
        raise InputError(NOT_UTF8)
    # A short row is not padded: its missing answer would read as "unanswerable".
    short = tables.COLUMNS & set(header[len(cells) :])
    if short or (len(cells) > len(header) and not _is_only_padded(header, cells)):
        raise InputError(
            f"the row has {len(cells)} cells and the header {len(header)}. "
            f"A cell that holds {delimiter!r} or a line break must be in quotes"
        )
    return tables.row_from(header, cells)


def _is_only_padded(header: list[str], cells: list[str]) -> bool:
    """Spare empty cells may be a trailing delimiter, or columns that a stray one pushed out."""
    if any(cell.strip() for cell in cells[len(header) :]):
        return False
    row = dict(zip(header, cells, strict=False))
    passage = next((key for key in layouts.CONTEXT_KEYS if key in row), "question")
    if answer := "".join(row.get(key, "") for key in labels.ANSWER_KEYS):
        return not answer[0].isspace() and answer.strip() in row[passage]
    return not any(cell.strip() for cell in cells[header.index(passage) + 1 :])
