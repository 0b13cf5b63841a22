"""Reads a spreadsheet's CSV or TSV as flat rows."""

import ast
import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

from qa_plugins.datasets import layouts
from qa_plugins.datasets.examples import BadRow
from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError

_LINES_ABOVE_HEADER = 20  # titles, notes, Excel's `sep=;`
_COLUMNS = {
    "question",
    "is_impossible",
    *layouts.ID_KEYS,
    *layouts.CONTEXT_KEYS,
    *layouts.ANSWER_KEYS,
    *layouts.START_KEYS,
}


def table_rows(
    lines: Iterator[str], name: str, needs_context: bool
) -> Iterator[tuple[dict[str, Any] | BadRow, str]]:
    """Each row with its place in the file."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    header, delimiter, skipped = _find_header(lines, name, needs_context)
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader, None)
            if cells is None:
                return
            if any(cell.strip() for cell in cells) and not _repeats(header, cells):
                yield _row(header, cells, delimiter), place
        except csv.Error as error:
            advice = 'A cell that holds " must be in quotes, with its own quotes doubled'
            yield BadRow(f"{error}. {advice}", place=place), place
        except InputError as error:
            yield BadRow(str(error), place=place), place


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').lower())


def _repeats(header: list[str], cells: list[str]) -> bool:
    """Files that were joined end to end have a header in the middle."""
    return all(len(cell) < 100 for cell in cells) and list(map(_column, cells)) == header


def _find_header(
    lines: Iterator[str], name: str, needs_context: bool
) -> tuple[list[str], str, int]:
    first = ""
    for number, line in enumerate(itertools.islice(lines, _LINES_ABOVE_HEADER), start=1):
        first = first or line.strip()
        for delimiter in ",\t;|":
            header = [_column(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if "question" in header and (
                not needs_context or set(header) & set(layouts.CONTEXT_KEYS)
            ):
                if twice := sorted(column for column in _COLUMNS if header.count(column) > 1):
                    raise InputError(f"{name}, line {number}: two columns are named {twice[0]}")
                return header, delimiter, number
    raise InputError(
        f"{name}: unknown layout. It starts with {first[:80]!r}; expected {layouts.EXPECTED}"
    )


def _row(header: list[str], cells: list[str], delimiter: str) -> dict[str, Any]:
    # A short row is not padded: its missing answer would read as "unanswerable".
    if any(cell.strip() for cell in cells[len(header) :]) or _COLUMNS & set(header[len(cells) :]):
        raise InputError(
            f"the row has {len(cells)} cells and the header {len(header)}. "
            f"A cell that holds {delimiter!r} or a line break must be in quotes"
        )
    row: dict[str, Any] = {k: cell for k, cell in zip(header, cells, strict=False) if k in _COLUMNS}
    for key in row.keys() & layouts.ID_KEYS:
        row[key] = row[key].strip()
    for key in row.keys() & layouts.ANSWER_KEYS:
        if re.match(r"""\[\]$|\[?\{\s*['"](text|answer_start)['"]|\[['"]""", row[key]):
            row[key] = _written_out(row[key])
    return row


def _written_out(cell: str) -> Any:
    """A list or object in a cell, as pandas and the datasets library save one."""
    try:
        return ast.literal_eval(
            re.sub(r"array\((\[.*?\])(?:,\s*dtype=[^)]*)?\)", r"\1", cell, flags=re.S)
        )
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(f"cannot read the answers in {cell[:60]!r}") from None
