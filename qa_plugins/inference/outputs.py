"""Writes results as JSON Lines, as SQuAD's prediction file, or as the course's CSV."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from qa_plugins.decoding.answers import Answer, Failure

Results = Iterable[Answer | Failure]


def write_jsonl(results: Results, stream: TextIO) -> None:
    for result in results:
        line = json.dumps(result.to_json(), ensure_ascii=False)
        # JSON allows these three raw, but many readers of lines break at them.
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        stream.write(line + "\n")


def _by_id(results: Results) -> Iterator[tuple[str, str]]:
    """These layouts have no place for an error, and "" would claim that there is no answer."""
    for number, result in enumerate(results, start=1):
        if isinstance(result, Answer):
            yield f"row-{number}" if result.id is None else str(result.id), result.answer


def write_squad(results: Results, stream: TextIO) -> None:
    stream.write("{")
    for index, (name, answer) in enumerate(_by_id(results)):
        stream.write(f"{',' * (index > 0)}\n{json.dumps(name)}: {json.dumps(answer)}")
    stream.write("\n}\n")


def write_csv(results: Results, stream: TextIO) -> None:
    writer = csv.writer(stream)
    writer.writerow(["Id", "Predicted"])
    for row in _by_id(results):
        # An apostrophe keeps a spreadsheet from running the cell. SQuAD's scorer ignores it.
        writer.writerow(
            "'" + cell if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row
        )


WRITERS: dict[str, Callable[[Results, TextIO], None]] = {
    "jsonl": write_jsonl,
    "squad": write_squad,
    "csv": write_csv,
}


@contextmanager
def open_output(location: str | None) -> Iterator[TextIO]:
    """A file is written as NAME.partial and renamed when whole, so a failure destroys nothing."""
    plain = location not in (None, "-")
    target = Path(location or "").expanduser()
    if plain and (target.is_file() or not target.exists()) and not target.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(target.name + ".partial")
    else:
        draft = target  # a pipe, a device or a link
    try:
        with open(
            draft if plain else sys.stdout.fileno(),
            "w",
            buffering=-1 if draft != target else 1,
            encoding="utf-8",
            errors="backslashreplace",  # a lone surrogate becomes its JSON escape
            newline="",
            closefd=plain,
        ) as stream:
            yield stream
    except BaseException:
        if draft != target and draft.exists() and draft.stat().st_size < len("Id,Predicted\r\n\n"):
            draft.unlink()
        raise
    if draft != target:
        draft.replace(target)
