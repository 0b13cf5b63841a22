"""Makes flat rows of a table's cells, whichever file they came from."""

import json
import re
from collections.abc import Sequence
from typing import Any

from qa_plugins.datasets import labels, layouts
from qa_plugins.errors import InputError

ROWS_ABOVE_HEADER = 20  # titles, notes, Excel's `sep=;`
_PASSAGES = {"contexts", *layouts.CONTEXT_KEYS}
COLUMNS = {"question", "is_impossible", *layouts.ID_KEYS, *_PASSAGES, *labels.LABEL_KEYS}
_MAX_LIST_CHARACTERS = 1_000_000  # but for JSON; Python's parser takes 100 bytes for each

_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_LIST = re.compile(r"""\s*(?:array\()?[\[{]\s*(?:[\[\]{'"]|np\.|[-\d][-\d.,\s]*\]\s*$)""")
_NUMPY = (
    rf"(?s)(?P<value>{_STRING}|[\d.\]}})])(?P<gap>\s+(?=[-\d'\"\[{{]))?"
    r"|\b(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*"
)


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())


def header_in(cells: Sequence[str], place: str, needs_context: bool) -> list[str] | None:
    """The columns' names, if these cells are the header."""
    header = [column_name(cell[:200]) for cell in cells]
    if "question" not in header or (needs_context and not _PASSAGES & set(header)):
        return None
    if twice := sorted(column for column in COLUMNS if header.count(column) > 1):
        raise InputError(f"{place}: two columns are named {twice[0]}")
    return header


def is_row(header: list[str], cells: Sequence[str]) -> bool:
    """It is not blank, nor the header again, as in files that were joined end to end."""
    repeats = all(len(cell) < 100 for cell in cells) and list(map(column_name, cells)) == header
    return any(cell.strip() for cell in cells) and not repeats


def row_from(header: list[str], cells: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = dict(zip(header, cells, strict=False))
    passage = "".join(row.get(key, "") for key in layouts.CONTEXT_KEYS[:2]) or row.get("text", "")
    for key, cell in row.items():
        if key in layouts.ID_KEYS:
            row[key] = cell.strip() or None
        elif key == "contexts":
            row[key] = _written_out(cell) if _LIST.match(cell) else [cell] if cell else None
        elif _may_hold_labels(key, row) and _LIST.match(cell) and cell.strip() not in passage:
            row[key] = _written_out(cell)
        elif key in labels.LABEL_KEYS and cell.strip() == "[]":
            row[key] = []
    return row


def _may_hold_labels(key: str, row: dict[str, Any]) -> bool:
    if key == "text":
        return "context" in row and "answer_start" in row
    # Label Studio names the column of spans as the project does.
    marked = "annotation_id" in row and '"start"' in row[key] and key not in COLUMNS
    return key in labels.LABEL_KEYS or marked


def _written_out(cell: str) -> Any:
    """A list or object in a cell, as JSON, Python or NumPy prints one."""
    import ast

    def as_python(match: re.Match[str]) -> str:  # NumPy leaves out commas, and names its types
        return (match["value"] or "") + (", " if match["gap"] else "")

    try:
        try:
            return json.loads(cell, strict=False)
        except ValueError:
            return ast.literal_eval(re.sub(_NUMPY, as_python, cell[:_MAX_LIST_CHARACTERS].strip()))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(f"cannot read the list in {cell[:60]!r}") from None
