"""Runs each comparison's sides in turn, and prints a Markdown table of medians."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.subjects import released


class Side(NamedTuple):
    name: str
    transformers: str | None = None  # an older release to run on, with what it needs


class Comparison(NamedTuple):
    job: str
    ours: str
    peer: Side | None = None
    unit: str = "questions/s"  # or "s"
    once: bool = False  # with no warm-up: a cold start, or a long job
    size: int | None = None


PIPELINE = "transformers==5.2.0 tokenizers==0.22.2"
REFERENCE_XL = "transformers==4.57.1 tokenizers==0.22.1 huggingface_hub==0.36.0"
MODELS = "bidaf", "qanet", "qanet_bidaf", "bidaf_qanet", "qanet_xl", "fusion"
COMPARISONS = [
    *(
        Comparison(job, name, Side(f"stock-{name}"))
        for job in ("train", "predict", "one_question")
        for name in MODELS[:2]
    ),
    *(
        Comparison("one_question", f"{kind}-{name}", Side(f"stock-{name}"))
        for name in MODELS[:2]
        for kind in ("fp32", "int8")
    ),
    *(Comparison("train_command", name, Side(f"stock-{name}"), once=True) for name in MODELS[:2]),
    *(
        Comparison("predict_command", name, Side(f"stock-{name}"), once=True, size=1000)
        for name in MODELS[:2]
    ),
    *(
        Comparison(job, "int8-released", Side("released"))
        for job in ("one_question", "many_questions")
    ),
    Comparison("first_answer", "bidaf", Side("stock-bidaf"), "s"),
    Comparison("whole_set", "bidaf", Side("stock-bidaf"), "s", once=True),
    Comparison("whole_set_again", "bidaf", unit="s", once=True),
    Comparison("hub", "tinyroberta", Side("8", PIPELINE)),  # which beats batch size 1
    Comparison("hub", "int8-tinyroberta", Side("8", PIPELINE)),
    Comparison("many_questions", "tinyroberta", Side("released-tinyroberta")),
    Comparison("hub", "compact", Side("8", PIPELINE)),
    Comparison("one_question", "compact"),
    Comparison("first_answer", "compact", unit="s"),
    Comparison("serve", "compact", Side("file-compact")),
    Comparison("long_document", "compact", None, "s", True, 100_000),
    Comparison("transformer_xl", "ours", Side("reference", REFERENCE_XL)),
    *(Comparison(job, name) for name in MODELS[2:] for job in ("train", "predict")),
    Comparison("serve", "bidaf", Side("file-bidaf")),
    *(Comparison("arithmetic", name, Side("limit"), "GFLOP/s") for name in MODELS),
    Comparison("evaluate_command", "bidaf", once=True),
    Comparison("predict_command", "compact", once=True, size=3_000),
    *(Comparison("long_document", "bidaf", None, "s", True, n) for n in (100_000, 1_000_000)),
    Comparison("one_passage", "bidaf", size=500),
    *(Comparison("features", name, unit="tokens/s") for name in ("fresh", "cached")),
    *(Comparison("vectors", name, unit="s", size=2_200_000) for name in ("fresh", "cached")),
]


class Worker:
    def __init__(self, comparison: Comparison, side: Side, work: Path) -> None:
        env = os.environ | {"QA_CACHE": str(work / "cache")}
        if side.name.startswith("released"):
            env["PYTHONPATH"] = str(released())
        if side.transformers:
            folder = Path(sys.prefix, "peers", side.transformers.split()[0])
            if not folder.exists():
                install = ["install", "--quiet", "--no-deps", "--target", folder]
                subprocess.run(
                    [sys.executable, "-m", "pip", *install, *side.transformers.split()], check=True
                )
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [sys.executable, "-m", "benchmarks.worker", comparison.job, side.name, work]
        command += [str(comparison.size)] if comparison.size else []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = subprocess.Popen(command, env=env, text=True, bufsize=1, **pipes)

    def measure(self, unit: str) -> float:
        print(file=self._process.stdin)
        if not (reply := self._process.stdout.readline()):
            self._log.seek(0)
            sys.exit(f"{self._process.args} failed:\n{self._log.read()[-3000:]}")
        units, seconds = json.loads(reply)
        return seconds if unit == "s" else units / seconds

    def peak_gigabytes(self) -> float:
        self._process.stdin.close()
        peak = os.wait4(self._process.pid, 0)[2].ru_maxrss
        return peak / (2**30 if sys.platform == "darwin" else 2**20)


def compare(comparison: Comparison, work: Path, rounds: int) -> str:
    workers, figures = [], []
    for side in filter(None, [Side(comparison.ours), comparison.peer]):
        workers.append(Worker(comparison, side, work))
        first = workers[-1].measure(comparison.unit)  # a warm-up, which also waits for the set-up
        figures.append([first] * comparison.once)
    for _ in range(0 if comparison.once else rounds):
        for worker, seen in zip(workers, figures, strict=True):
            seen.append(worker.measure(comparison.unit))
    medians = [statistics.median(seen) for seen in figures]
    cells = [
        f"{_spread(seen)}, {worker.peak_gigabytes():.1f} GB"
        for seen, worker in zip(figures, workers, strict=True)
    ]
    if comparison.peer:
        ratio = medians[0] / medians[1]
        cells[1] = f"{comparison.peer.name}: {cells[1]}"
        cells.append(f"{1 / ratio if comparison.unit == 's' else ratio:.2f}x")
    job = f"{comparison.job}, {comparison.size:,}" if comparison.size else comparison.job
    return "| " + " | ".join([job, comparison.ours, comparison.unit, *cells]) + " |"


def _spread(figures: list[float]) -> str:
    middle, low, high = (
        f"{float(f'{each(figures):.3g}'):,.12g}" for each in (statistics.median, min, max)
    )
    return f"{middle} ({low} to {high})" if len(figures) > 1 else middle


def main() -> None:
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    parser.add_argument("data", type=Path, help="a SQuAD file")
    parser.add_argument("only", nargs="*", help="jobs to run, such as train or train:qanet")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    print("| Job | Model | Unit | Ours | Peer | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "data").symlink_to(args.data.resolve())
        # In another process: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.inputs", args.data, work], check=True)
        for each in COMPARISONS:
            if not args.only or {each.job, f"{each.job}:{each.ours}"} & set(args.only):
                print(
                    compare(each._replace(peer=None) if args.no_peers else each, work, args.rounds),
                    flush=True,
                )


main()
