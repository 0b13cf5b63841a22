"""What the commands that read documents share."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_plugins.documents.collection import Documents

PATH_HELP = "a file (text, Markdown, HTML, PDF or Word), a folder, or an index"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, which cannot move a terminal's cursor or turn its text around."""
    return _CONTROL.sub("\ufffd", re.sub(r"\s+", " ", text))


def warn(problem: str) -> None:
    print(f"skipped {printable(problem)}", file=sys.stderr)


def add_documents(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--documents",
        action="append",
        metavar="PATH",
        help=f"answer from here, so that only a question is needed: {PATH_HELP}. May be repeated",
    )


def open_documents(paths: Sequence[str] | None) -> "Documents | None":
    if not paths:
        return None
    from qa_plugins.documents.collection import Documents

    return Documents.open(paths, warn=warn, progress=True)
