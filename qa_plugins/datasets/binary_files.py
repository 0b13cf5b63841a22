"""Reads Parquet files and workbooks. Their libraries load only when there is one."""

import itertools
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from qa_plugins.datasets import labels, layouts, tables
from qa_plugins.datasets.examples import BadRow
from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError, require

_MAX_CELLS = 20_000_000


def parquet_rows(stream: IO[bytes], name: str) -> Iterator[tuple[Any, str]]:
    require("pyarrow")
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream)
        columns = file.schema_arrow.names
        useful = {*tables.COLUMNS, *layouts.NESTING_KEYS, *labels.TASK_KEYS, "annotator"}
        keys = {each: key for each in columns if (key := tables.column_name(each)) in useful}
        if not {"question", *layouts.NESTING_KEYS} & set(keys.values()):
            raise InputError(
                f"{name}: its columns are {', '.join(columns[:12])}; expected {layouts.EXPECTED}"
            )
        batches = file.iter_batches(64, columns=list(keys), use_threads=False)
        rows = itertools.chain.from_iterable(batch.to_pylist() for batch in batches)
        for number, row in enumerate(rows, start=1):
            yield (
                {key: _value(key, row[each]) for each, key in keys.items()},
                f"{name}, row {number}",
            )
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} is damaged or cut short: {error}") from error


def _value(key: str, value: Any) -> Any:
    """A null answer is an empty cell, and a date or a decimal is its text."""
    if key not in labels.ANSWER_KEYS or isinstance(value, list | dict | bool):
        return value
    return "" if value is None or value != value else _text(value)


def workbook_rows(stream: IO[bytes], name: str, needs_context: bool) -> Iterator[tuple[Any, str]]:
    """The rows of every visible sheet that has a header."""
    require("python_calamine")
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

    parts = zipfile.ZipFile(stream).infolist() if zipfile.is_zipfile(stream) else []
    if sum(part.file_size for part in parts) > MAX_ROW_CHARACTERS:
        raise InputError(f"{name} unpacks to over {MAX_ROW_CHARACTERS:,} bytes. Use CSV.")
    merges = all(part.filename != "mimetype" for part in parts)  # the library has none for .ods
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        shown = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        sheets = {
            title: _grid(book.get_sheet_by_name(title, load_merged_cells=merges), name, merges)
            for title in shown
        }
    except PasswordError:
        raise InputError(f"{name} has a password. Save a copy without one.") from None
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook, or is damaged: {error}") from error
    found = False
    for title, grid in sheets.items():
        header = None
        for number, cells in enumerate(grid, start=1):
            place, texts = f"{name}, sheet {title}, row {number}", list(map(_text, cells))
            if header is None:
                if number > tables.ROWS_ABOVE_HEADER:
                    break
                header = tables.header_in(texts, place, needs_context)
                found = found or header is not None
            elif tables.is_row(header, texts):
                yield _sheet_row(header, cells, texts, place), place
    if not found:
        raise InputError(f"{name}: no sheet has the columns 'question' and 'context'")


def _grid(sheet: Any, name: str, merges: bool) -> list[list[Any]]:
    """A cell that is merged downwards, as a passage over its questions, counts in each row."""
    if sheet.total_height * sheet.total_width > _MAX_CELLS:
        raise InputError(f"{name}, sheet {sheet.name}: it spans over {_MAX_CELLS:,} cells")
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = grid[top][left]
    return grid


def _sheet_row(header: list[str], cells: list[Any], texts: list[str], place: str) -> Any:
    from python_calamine import CellError

    try:
        for key, cell in zip(header, cells, strict=True):
            if key in tables.COLUMNS and isinstance(cell, CellError):
                raise InputError(f"'{key}' holds the error {cell.value}")
        return tables.row_from(header, texts)
    except InputError as error:
        return BadRow(str(error), place=place)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"  # as many as Excel keeps
    return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)
