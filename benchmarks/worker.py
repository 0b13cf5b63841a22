"""One side of a comparison. It times its job each time that it reads a line."""

import json
import os
import sys
import time
from pathlib import Path

from benchmarks import commands, jobs


def main(job: str, name: str, work: str, *size: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the libraries print
    if job in ("train", "predict") and not name.startswith("stock-"):
        from qa_plugins.memory import own_process

        own_process()  # as our commands do
    run = (vars(jobs) | vars(commands))[job](name, Path(work), *map(int, size))
    for _ in sys.stdin:
        started = time.perf_counter()
        units = run()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        print(json.dumps([units, time.perf_counter() - started]), file=replies)


if __name__ == "__main__":
    with jobs.servers:
        main(*sys.argv[1:])
