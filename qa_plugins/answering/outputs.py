"""Writes results as JSON Lines, as SQuAD's prediction file, or as the course's CSV."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from qa_plugins.answering.answers import Answer, Failure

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
