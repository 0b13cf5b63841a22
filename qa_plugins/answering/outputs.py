"""Writes results as JSON Lines, as SQuAD's prediction file, or as the course's CSV."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from qa_plugins.answering.answers import Answer, Failure
from qa_plugins.documents.printing import CONTROL
from qa_plugins.writing import spreadsheet_text

Results = Iterable[Answer | Failure]


def write_jsonl(results: Results, stream: TextIO) -> None:
    for result in results:
        line = json.dumps(result.to_json(), ensure_ascii=False)
        stream.write(CONTROL.sub(lambda code: f"\\u{ord(code[0]):04x}", line) + "\n")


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
    writer.writerows(map(spreadsheet_text, row) for row in _by_id(results))


WRITERS: dict[str, Callable[[Results, TextIO], None]] = {
    "jsonl": write_jsonl,
    "squad": write_squad,
    "csv": write_csv,
}
