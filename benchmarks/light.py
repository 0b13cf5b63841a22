"""Builds the light install from a wheel. Prints its size, and its first answer's time and memory.

python -m benchmarks.light [FOLDER]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROW = b'{"question": "Who won?", "context": "Ann ran well, but Bo won the race."}'
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
ROUNDS = 9


def install(folder: Path) -> None:
    def pip(*arguments: str | Path) -> None:
        command = [folder / "bin" / "python", "-m", "pip", "--quiet", *arguments]
        subprocess.run(command, check=True, env=CLEAN, stdout=sys.stderr)

    subprocess.run([sys.executable, "-m", "venv", folder], check=True, env=CLEAN)
    pip("install", "--no-deps", ROOT)
    pip("install", "-r", ROOT / "requirements-answer.txt")


def first_answer(folder: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    command = [folder / "bin" / "qa", "predict", "builtin:compact", "-"]
    process = subprocess.Popen(command, env=CLEAN, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    process.stdin.write(ROW)
    process.stdin.close()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the light install did not answer")
    return time.perf_counter() - started, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        install(folder)
        size = sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
        seconds, peaks = zip(*(first_answer(folder) for _ in range(ROUNDS)), strict=True)
    print(f"environment: {size / 1e6:.0f} MB, with pip")
    print(f"first answer: {statistics.median(seconds):.2f} s, {max(peaks):.0f} MB")


main()
