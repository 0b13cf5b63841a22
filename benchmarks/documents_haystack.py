"""Rate and F1 beside Haystack's BM25 retriever and extractive reader, with tinyroberta.

python -m benchmarks.documents_haystack DATA QUESTIONS [--count N] [--scored N]

Both answer one question at a time, from the same paragraphs. Haystack has its defaults: the ten
best paragraphs of its in-memory store, each with its article's title, go to its reader.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import qa_plugins
from benchmarks.documents_data import articles, documents, parser, questions
from qa_plugins.datasets.scoring import judge
from qa_plugins.writing import replacing

# The last release with ExtractiveReader, and what it imports that a full install lacks
PEER = (
    "haystack-ai==2.31.0 accelerate psutil lazy-imports tenacity posthog backoff distro "
    "docstring-parser filetype jsonschema jsonschema-specifications referencing rpds-py attrs"
)
Result = tuple[float, float, str, str]  # seconds, those of the search, the answer, the best span


def peer_environment() -> dict[str, str]:
    folder = Path(sys.prefix, "peers", PEER.split()[0])
    if not folder.exists():
        install = ["install", "--quiet", "--no-deps", "--target", folder, *PEER.split()]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path, "HAYSTACK_TELEMETRY_ENABLED": "false"}


def haystack(data: Path, asked: list[str]) -> list[Result]:
    from haystack import Document
    from haystack.components.readers import ExtractiveReader
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore
    from haystack.document_stores.types import DuplicatePolicy

    store = InMemoryDocumentStore()
    paragraphs = [
        Document(content=text if len(texts) == 1 else f"{title.replace('_', ' ')}\n\n{text}")
        for title, texts in articles(data).items()
        for text in texts
    ]
    store.write_documents(paragraphs, DuplicatePolicy.SKIP)
    retriever = InMemoryBM25Retriever(store)
    reader = ExtractiveReader("deepset/tinyroberta-squad2")
    reader.warm_up()
    results = []
    for question in [asked[0], *asked]:  # the first warms it up
        started = time.perf_counter()
        found = retriever.run(question)["documents"]
        search = time.perf_counter() - started
        answers = [each.data or "" for each in reader.run(question, found)["answers"]]
        seconds, always = time.perf_counter() - started, next(filter(None, answers), "")
        results.append((seconds, search, answers[0], always))
    return results[1:]


def ours(args: argparse.Namespace, asked: list[str]) -> list[Result]:
    reader, collection = qa_plugins.load(args.model), documents(args.data, args.work)
    results = []
    for question in [asked[0], *asked]:
        started = time.perf_counter()
        found = reader.answer(question, collection, top_k=1)
        seconds = time.perf_counter() - started
        collection.search(question)
        search, always = time.perf_counter() - started - seconds, found.candidates[0].answer
        results.append((seconds, search, found.answer, always))
    return results[1:]


def row(name: str, results: list[Result], golds: list[list[str]], timed: int) -> str:
    seconds, search, *answers = zip(*results, strict=True)
    cells = [name, len(results)]
    for texts in answers:
        scores = (judge(text, gold).score.f1 for text, gold in zip(texts, golds, strict=True))
        cells.append(f"{100 * fmean(scores):.1f}")
    if timed:
        cells += [timed, f"{1 / fmean(seconds[:timed]):.2f}", f"{1000 * fmean(search[:timed]):.0f}"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("questions", type=Path, help="the answerable ones are asked")
    options.add_argument("--count", type=int, default=60, help="of questions that are timed")
    options.add_argument(
        "--scored",
        type=int,
        default=0,
        help="also score this many, reusing Haystack's answers from earlier runs",
    )
    options.add_argument("--peer", action="store_true", help="only print Haystack's results")
    args = options.parse_args()
    if args.peer:
        return json.dump(haystack(args.data, json.load(sys.stdin)), sys.stdout)
    examples = questions(args.questions, max(args.count, args.scored))
    asked = [each.question for each in examples]
    golds = [[gold.text for gold in each.answers] for each in examples]
    store = args.work / f"{PEER.split()[0]}.json"
    known = json.loads(store.read_bytes()) if store.exists() else {}
    needed = asked[: args.count] + [each for each in asked[args.count :] if each not in known]
    if needed:
        command = [sys.executable, "-m", __spec__.name, args.data, args.questions, "--peer"]
        done = subprocess.run(
            command,
            input=json.dumps(needed),
            env=peer_environment(),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        known |= dict(zip(needed, json.loads(done.stdout), strict=True))
        with replacing(store) as draft:
            draft.write_text(json.dumps(known))
    sides = {"Haystack": [known[each] for each in asked], args.model: ours(args, asked)}
    print("| | Questions | F1 | F1, never abstaining | Timed | Questions/s | Search, ms |")
    print("|---" * 7 + "|")
    for name, results in sides.items():
        print(row(name, results, golds, args.count))


if __name__ == "__main__":
    main()
