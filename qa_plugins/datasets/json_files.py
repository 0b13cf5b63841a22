"""Reads JSON Lines, and JSON that spans lines."""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from qa_plugins.datasets.examples import BadRow
from qa_plugins.datasets.lines import LARGE, NOT_UTF8, refuse_clutter, undecoded
from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError


class _Written(float):
    """Keeps its spelling, since the answer 2.50 is not the text 2.5."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


_DECODER = json.JSONDecoder(strict=False, parse_float=_Written)


def json_values(lines: Iterator[str], name: str) -> Iterator[tuple[Any, str]]:
    """Each value with its place in the file."""
    first, lines = peek_filled(lines)
    if not _is_whole_line(first):
        second, lines = peek_filled(lines, skip=1)
        if first[0] != "{" or not _is_row_after_broken_row(first, second):
            yield from _document(lines, name)
            return
    for number, line in enumerate(lines, start=1):
        if not line.isspace() and line:
            place = f"{name}, line {number}"
            yield _line(line, place), place


def peek_filled(lines: Iterator[str], skip: int = 0) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, after `skip` others, and all of the lines again."""
    head: list[Iterable[str]] = []
    blanks = 0
    for line in lines:
        if not line or line.isspace():
            blanks += 1
            continue
        head += [itertools.repeat("\n", blanks), [line]]
        if len(head) > 2 * skip:
            return line.strip(), itertools.chain(*head, lines)
        blanks = 0
    return "", itertools.chain(*head)


def _is_whole_line(line: str) -> bool:
    if not line.endswith("}" if line[0] == "{" else "]"):
        return False
    return line.count("{") <= line.count("}") or len(line) > 10**6 or _parses(line)


def _is_row_after_broken_row(first: str, second: str) -> bool:
    return not first.endswith("[") and (not second or (second[0] == "{" and _parses(second)))


def _parses(line: str) -> bool:
    if len(line) > LARGE:
        return line.endswith("}")
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _line(line: str, place: str) -> Any:
    if undecoded(line):
        return BadRow(NOT_UTF8, place=place)
    refuse_clutter(line, place)
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return BadRow(f"not valid JSON ({error.msg} at column {error.pos + 1})", place=place)
    except (ValueError, RecursionError) as error:
        return BadRow(f"not valid JSON ({error})", place=place)


def _document(lines: Iterable[str], name: str) -> Iterator[tuple[Any, str]]:
    """One value, or several in a row as `jq` prints them."""
    buffer, next_check = io.StringIO(), LARGE
    for number, line in enumerate(lines, start=1):
        if undecoded(line):
            raise InputError(f"{name}, line {number}: {NOT_UTF8}")
        buffer.write(line)
        if buffer.tell() > next_check:
            refuse_clutter(buffer.getvalue(), name)
            next_check *= 4
        if buffer.tell() > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{name}: JSON over {MAX_ROW_CHARACTERS:,} characters. Use JSON Lines."
            )
    text, position = buffer.getvalue(), 0
    refuse_clutter(text, name)
    filled = re.compile(r"\S")
    for number in itertools.count(1):
        if not (start := filled.search(text, position)):
            return
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}: not valid JSON ({error})") from None
        yield value, name if number == 1 else f"{name}, value {number}"
