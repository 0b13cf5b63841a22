"""Streams examples out of a file, whichever layout it has."""

import io
import itertools
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from qa_plugins.datasets.examples import BadRow, Example
from qa_plugins.datasets.layouts import example_from, examples_in
from qa_plugins.datasets.tables import table_rows
from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError
from qa_plugins.files import open_bytes
from qa_plugins.memory import collector_paused

_UNDECODED = re.compile("[\udc80-\udcff]")  # what `surrogateescape` makes of a stray byte
_NOT_UTF8 = "the text is not UTF-8. Save the file again as UTF-8 (in Excel: CSV UTF-8)"
_PROBLEMS_SHOWN = 10


def read_rows(location: str, needs_context: bool = True) -> Iterator[Example | BadRow]:
    """One item for each question, in file order. A bad row does not stop the others."""
    name = "standard input" if location == "-" else location
    with open_bytes(location) as stream:
        start = stream.peek(4)[:4]
        if start == b"PK\x03\x04":
            raise InputError(f"{name} is a workbook or a zip file. Save it as CSV UTF-8.")
        text = io.TextIOWrapper(stream, json.detect_encoding(start), "surrogateescape", newline="")
        try:
            yield from _refuse_repeated_ids(_rows(_lines(text, name), name, needs_context))
        except UnicodeError as error:
            raise InputError(f"{name}: {_NOT_UTF8}") from error


@collector_paused()
def read_examples(
    location: str, labelled: bool = True, needs_context: bool = True
) -> list[Example]:
    """All of a file, for training or scoring. Any bad row refuses the file."""
    examples, problems = [], []
    for row in read_rows(location, needs_context):
        if isinstance(row, BadRow):
            problems.append(row)
        elif row.label_problem or (labelled and row.answers is None):
            reason = "it has no 'answers' (an unanswerable question has an empty list)"
            problems.append(BadRow(row.label_problem or reason, row.id, row.place))
        else:
            examples.append(row)
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        lines = [*map(str, problems[:_PROBLEMS_SHOWN]), *([f"and {more:,} more"] * (more > 0))]
        raise InputError("\n".join(lines))
    if not examples:
        raise InputError(f"{location} holds no questions")
    return examples


def _lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    for number in itertools.count(1):
        line = text.readline(MAX_ROW_CHARACTERS + 1)
        if not line:
            return
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{name}, line {number}: longer than {MAX_ROW_CHARACTERS:,} characters"
            )
        yield line.removeprefix("\ufeff")  # files joined end to end keep their byte-order marks


def _undecoded(text: str) -> re.Match[str] | None:
    return None if text.isascii() else _UNDECODED.search(text)


def _rows(lines: Iterator[str], name: str, needs_context: bool) -> Iterator[Example | BadRow]:
    head: list[str] = []

    def next_filled() -> str:
        for line in lines:
            head.append(line)
            if line.strip():
                return line.strip()
        return ""

    first = next_filled()
    if not first:
        return
    if not first.startswith(("{", "[")):
        for row, place in table_rows(itertools.chain(head, lines), name, needs_context):
            if isinstance(row, BadRow):
                yield row
            elif any(_undecoded(str(cell)) for cell in row.values()):
                yield BadRow(_NOT_UTF8, place=place)
            else:
                yield example_from(row, place, needs_context)
    elif _is_whole_line(first) or (
        first[0] == "{" and _is_row_after_broken_row(first, next_filled())
    ):
        for number, line in enumerate(itertools.chain(head, lines), start=1):
            if line.strip():
                yield from _json_line(line, f"{name}, line {number}", needs_context)
    else:
        yield from _json_document(itertools.chain(head, lines), name, needs_context)


def _is_whole_line(line: str) -> bool:
    if not line.endswith("}" if line[0] == "{" else "]"):
        return False
    return line.count("{") <= line.count("}") or len(line) > 10**6 or _parses(line)


def _is_row_after_broken_row(first: str, second: str) -> bool:
    return not first.endswith("[") and (not second or (second[0] == "{" and _parses(second)))


def _parses(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _json_line(line: str, place: str, needs_context: bool) -> Iterator[Example | BadRow]:
    if _undecoded(line):
        return iter([BadRow(_NOT_UTF8, place=place)])
    try:
        return examples_in(json.loads(line, strict=False), place, needs_context)
    except (ValueError, RecursionError) as error:
        cause = (
            f"{error.msg} at column {error.pos + 1}"
            if isinstance(error, json.JSONDecodeError)
            else error
        )
        return iter([BadRow(f"not valid JSON ({cause})", place=place)])


def _json_document(
    lines: Iterable[str], name: str, needs_context: bool
) -> Iterator[Example | BadRow]:
    """JSON that spans lines: one value, or several in a row as `jq` prints them."""
    buffer = io.StringIO()
    for number, line in enumerate(lines, start=1):
        if _undecoded(line):
            raise InputError(f"{name}, line {number}: {_NOT_UTF8}")
        buffer.write(line)
        if buffer.tell() > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{name}: JSON over {MAX_ROW_CHARACTERS:,} characters. Use JSON Lines."
            )
    text, position, decoder = buffer.getvalue(), 0, json.JSONDecoder(strict=False)
    filled = re.compile(r"\S")
    for number in itertools.count(1):
        if not (start := filled.search(text, position)):
            return
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}: not valid JSON ({error})") from None
        yield from examples_in(
            value, name if number == 1 else f"{name}, value {number}", needs_context
        )


def _refuse_repeated_ids(rows: Iterator[Example | BadRow]) -> Iterator[Example | BadRow]:
    # A temporary database spills to disk, so memory stays flat however many rows there are.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE ids (id BLOB PRIMARY KEY) WITHOUT ROWID")
        for row in rows:
            if isinstance(row, Example) and row.id is not None:
                key = str(row.id).encode("utf-8", "surrogatepass")
                if not seen.execute("INSERT OR IGNORE INTO ids VALUES (?)", (key,)).rowcount:
                    row = BadRow("an earlier question has the same id", row.id, row.place)
            yield row
