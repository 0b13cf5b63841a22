"""The collection and the questions that the documents benchmarks share.

DATA is a folder with SQuAD 2.0's train-v2.0.json and dev-v2.0.json, and natural-dev.jsonl: rows of
other datasets, each with a question, its paragraph and its answers.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
from pathlib import Path

from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.documents.collection import Documents
from qa_plugins.documents.index import Index
from qa_plugins.documents.indexing import update
from qa_plugins.writing import replacing

SQUAD, NATURAL = ("train-v2.0.json", "dev-v2.0.json"), "natural-dev.jsonl"


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--model", default="builtin:compact")
    default = Path(tempfile.gettempdir(), f"qa-documents-{os.getuid()}")
    parser.add_argument("--work", type=Path, default=default, help="keeps the set-up for reuse")
    return parser


def articles(data: Path) -> dict[str, list[str]]:
    """Paragraphs by title. Those that are not SQuAD's have only a number."""
    found = {}
    for name in SQUAD:
        for article in json.loads((data / name).read_bytes())["data"]:
            title = re.sub(r"\W", "_", article["title"])
            found[title] = [paragraph["context"] for paragraph in article["paragraphs"]]
    others = dict.fromkeys(each.contexts[0] for each in read_examples(str(data / NATURAL)))
    return found | {f"x{number}": [text] for number, text in enumerate(others)}


def collection(data: Path, work: Path) -> Path:
    """A folder with a text file for each article, named by its title."""
    folder = work / "collection"
    if not folder.exists():
        with replacing(folder) as draft:
            draft.mkdir()
            for title, paragraphs in articles(data).items():
                (draft / f"{title}.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
    return folder


def documents(data: Path, work: Path) -> Documents:
    """Indexed afresh, so that it is as this code would make it."""
    index = Index()
    done = update(index, [str(collection(data, work))])
    print(f"{done.files['new']:,} files, {done.passages:,} passages", file=sys.stderr)
    return Documents([index])


def questions(path: Path, count: int, answerable: bool = True) -> list[Example]:
    """A smaller sample is the start of a larger one."""
    examples = [each for each in read_examples(str(path)) if bool(each.answers) == answerable]
    random.Random(0).shuffle(examples)
    return examples[:count]
