"""How often `qa_plugins.pipeline` gives what transformers 5.2's pipeline gives.

python -m benchmarks.pipeline_agreement DATA [--questions 500] [--stored FILE]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.subjects import HUB_MODEL

PEER = ["transformers==5.2.0", "tokenizers==0.22.2"]
# One call serves both rows of the table. It sums 16 spans a window, where top_k=1 sums 12.
OPTIONS = {"top_k": 3, "handle_impossible_answer": True}
_PEER_PROGRAM = """
import json, sys, transformers
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
ask = transformers.pipeline("question-answering", model=sys.argv[1], device=-1)
rows, options = json.load(sys.stdin)
json.dump([ask(**row, **options) for row in rows], sys.stdout)
"""


def sample(data: str, count: int) -> list[dict[str, str]]:
    """A smaller sample is the start of a larger one."""
    from qa_plugins.datasets.reading import read_examples

    rows = [{"question": e.question, "context": e.contexts[0]} for e in read_examples(data)]
    random.Random(0).shuffle(rows)
    return rows[:count]


def peers_results(rows: list[dict[str, str]], model: str, folder: Path, stored: Path) -> list[Any]:
    known = json.loads(stored.read_text()) if stored.exists() else {}
    keys = [json.dumps([model, row]) for row in rows]
    if missing := {key: row for key, row in zip(keys, rows, strict=True) if key not in known}:
        if not folder.exists():
            install = ["install", "--quiet", "--no-deps", "--target", str(folder), *PEER]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        output = subprocess.check_output(
            [sys.executable, "-c", _PEER_PROGRAM, model],
            input=json.dumps([list(missing.values()), OPTIONS]).encode(),
            env=os.environ | {"PYTHONPATH": str(folder)},
        )
        known |= zip(missing, json.loads(output), strict=True)
        stored.write_text(json.dumps(known))
    return [known[key] for key in keys]


def compare(name: str, pairs: list[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    def span(result: dict[str, Any]) -> tuple[str, int, int]:
        return result["answer"], result["start"], result["end"]

    gaps = [abs(a["score"] - b["score"]) for a, b in pairs if span(a) == span(b)]
    close = sum(gap < 0.01 for gap in gaps)
    print(f"| {name} | {len(pairs)} | {len(gaps)} | {close} | {statistics.median(gaps):.1e} |")


def main() -> None:
    from qa_plugins.pipelines import pipeline

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--model", default=HUB_MODEL)
    parser.add_argument("--peer", type=Path, default=Path(sys.prefix, "peers", PEER[0]))
    parser.add_argument("--stored", type=Path, help="keeps the peer's results for the next time")
    args = parser.parse_args()

    rows = sample(args.data, args.questions)
    with tempfile.TemporaryDirectory() as scratch:
        theirs = peers_results(rows, args.model, args.peer, args.stored or Path(scratch, "peer"))
    ask = pipeline("question-answering", model=args.model, device=-1)
    both = list(zip(ask(iter(rows), **OPTIONS), theirs, strict=True))
    print("| Result | Questions | Same answer and offsets | And score within 0.01 | Median gap |")
    print("|---|---|---|---|---|")
    compare(
        "the best span", [tuple(next(r for r in side if r["answer"]) for side in p) for p in both]
    )
    compare("the best span or none", [(ours[0], peer[0]) for ours, peer in both])


if __name__ == "__main__":
    main()
