"""What the commands that read documents share."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa_plugins.documents.collection import Documents

PATH_HELP = "a file (text, Markdown, HTML, PDF or Word), a folder, or an index"


def warn(problem: str) -> None:
    print(f"skipped {problem}", file=sys.stderr)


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
