"""Times `qa index`, a warm question and `qa ask`, on some text and on a tenth of it.

python -m benchmarks.documents_scale DATA [--megabytes N] [--count N]

The text is the collection's sentences, drawn at random. Half is Markdown, and half plain text.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import qa_plugins
from benchmarks.documents_data import SQUAD, articles, parser, questions
from qa_plugins.documents.collection import Documents
from qa_plugins.writing import replacing

COLUMNS = (
    "Text, MB | qa index, s | Its peak, MB | Index, MB | Again, s | Search, ms"
    " | Question, ms: median, mean, 95th percentile | qa ask, s"
)
ASKS = 5


def generate(data: Path, folder: Path, megabytes: int) -> None:
    text = " ".join(paragraph for each in articles(data).values() for paragraph in each)
    plain = [each for each in re.split(r"(?<=\.) +", " ".join(text.split())) if len(each) < 400]
    wrapped = [textwrap.fill(sentence, 80) for sentence in plain]
    generator, written = random.Random(0), 0

    def section(markdown: bool) -> str:
        words = generator.choice(plain).split()[:4] or ["Notes"]
        parts = [f"## {' '.join(words)} {generator.getrandbits(24):x}"]  # new terms keep coming
        for _ in range(generator.randint(1, 6)):
            first, *rest = generator.choices(
                plain if markdown else wrapped, k=generator.randint(2, 7)
            )
            if markdown and generator.random() < 0.2:
                parts.append("\n".join(f"- {each}" for each in (first, *rest)))
            elif markdown:
                parts.append(f"{first} See [{words[-1]}](other.md) and `code`. {' '.join(rest)}")
            else:
                parts.append("\n".join([first, *rest]))
        return "\n\n".join(parts)

    with replacing(folder) as draft:
        draft.mkdir()
        for number in range(sys.maxsize):
            sections = (section(number % 2 == 0) for _ in range(generator.randint(2, 20)))
            path = draft / f"{number}.{('md', 'txt')[number % 2]}"
            written += path.write_bytes("\n\n".join(sections).encode())
            if written >= megabytes * 10**6:
                break


def qa(*arguments: str | Path) -> tuple[float, float]:
    """Seconds, and peak megabytes. A small process starts it, since it inherits that one's peak."""
    starter = (
        "import os, subprocess, sys, time; started = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "_, status, usage = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - started, usage.ru_maxrss); sys.exit(bool(status))"
    )
    command = [sys.executable, "-Sc", starter, sys.executable, "-m", "qa_plugins", *arguments]
    seconds, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def milliseconds(call: Callable[[str], object], asked: list[str]) -> list[float]:
    times = []
    for question in [asked[-1], *asked]:  # the first warms it up
        started = time.perf_counter()
        call(question)
        times.append(1000 * (time.perf_counter() - started))
    return times[1:]


def measure(folder: Path, model: str, asked: list[str]) -> str:
    with tempfile.TemporaryDirectory(dir=folder.parent) as index:
        seconds, peak = qa("index", folder, "--output", index)
        again, _ = qa("index", folder, "--output", index)
        size = sum(entry.stat().st_size for entry in os.scandir(index)) / 1e6
        whole = statistics.median(
            qa("ask", each, index, "--model", model)[0] for each in asked[:ASKS]
        )
        reader, documents = qa_plugins.load(model), Documents.open(index)
        times = milliseconds(lambda question: reader.answer(question, documents), asked)
        search = statistics.median(milliseconds(documents.search, asked))
    middle, mean = statistics.median(times), statistics.fmean(times)
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return (
        f"{seconds:.1f} | {peak:.0f} | {size:.0f} | {again:.1f} | {search:.1f} "
        f"| {middle:.0f}, {mean:.0f}, {slow:.0f} | {whole:.2f}"
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--megabytes", type=int, default=200)
    options.add_argument("--count", type=int, default=100, help="of questions")
    args = options.parse_args()
    asked = [each.question for each in questions(args.data / SQUAD[1], args.count)]
    print(f"| {COLUMNS} |\n" + "|---" * (COLUMNS.count("|") + 1) + "|")
    for megabytes in (max(args.megabytes // 10, 1), args.megabytes):
        folder = args.work / f"text-{megabytes}"
        if not folder.exists():
            generate(args.data, folder, megabytes)
        print(f"| {megabytes} | {measure(folder, args.model, asked)} |", flush=True)


if __name__ == "__main__":
    main()
