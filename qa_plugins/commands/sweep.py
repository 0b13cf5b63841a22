"""`allennlp qa-sweep`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from qa_plugins.commands.common import Command
from qa_plugins.errors import InputError
from qa_plugins.run_files import has_finished, is_run
from qa_plugins.writing import open_output, refuse_other_folder


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="as for train")
    parser.add_argument("-s", "--serialization-dir", required=True, help="the sweep's folder")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="runs of each variant")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="values of a hidden field, or of a dotted path; may be repeated",
    )
    parser.add_argument("-o", "--overrides", default="", help="as for train, for every run")


def _devices() -> list[dict[str, str]]:
    """For each device, the variables that show a process only that one."""
    from qa_plugins.device import usable_cuda_devices

    names = [each for each in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if each]
    gpus = [names[index] if names else str(index) for index in usable_cuda_devices()]
    return [{"CUDA_VISIBLE_DEVICES": name} for name in gpus] or [{}]


def _start(arguments: list[str], device: dict[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-m", "allennlp", *arguments], env=os.environ | device)


def _train_all(runs: dict[Path, dict[str, Any]], packages: list[str]) -> None:
    """Each run is a process of its own, and a device takes the next as soon as it is free."""
    waiting, free = list(runs), _devices()
    flags = ["--recover", *(f"--include-package={name}" for name in packages)]
    flags += ["--file-friendly-logging"] * (len(free) > 1)  # several bars would share a line
    running: dict[subprocess.Popen[bytes], dict[str, str]] = {}
    with tempfile.TemporaryDirectory(prefix="qa_plugins-") as scratch:
        try:
            while waiting or running:
                while waiting and free:
                    run, device = waiting.pop(0), free.pop(0)
                    number = len(runs) - len(waiting)
                    print(f"run {number}/{len(runs)}: {run}", file=sys.stderr, flush=True)
                    config = Path(scratch, f"run-{number}.json")
                    config.write_text(json.dumps(runs[run]))
                    running[_start(["train", str(config), "-s", str(run), *flags], device)] = device
                for process in list(running):
                    try:
                        process.wait(0.1)
                    except subprocess.TimeoutExpired:
                        continue
                    free.append(running.pop(process))
        finally:
            for process in running:
                process.terminate()
                process.wait()


def _run(args: argparse.Namespace) -> None:
    from allennlp.common import Params

    from qa_plugins.commands.train import refuse_other_run
    from qa_plugins.training import sweeps

    if args.seeds < 1:
        raise InputError(f"--seeds ({args.seeds}) must be at least 1")
    folder = Path(args.serialization_dir).expanduser().absolute()
    refuse_other_folder(folder, sweeps.MANIFEST, "a sweep")
    settings = [sweeps.parse_setting(each) for each in args.set]
    variants = sweeps.variants(args.configs, settings, args.overrides)
    runs = {
        folder / name: config for each in variants for name, config in each.runs(args.seeds).items()
    }
    for run in filter(is_run, runs):
        refuse_other_run(Params(runs[run]), run)
    listed = [{"name": each.name, "runs": list(each.runs(args.seeds))} for each in variants]
    with open_output(folder / sweeps.MANIFEST) as stream:
        json.dump({"variants": listed}, stream, indent=2)
    _train_all({run: runs[run] for run in runs if not has_finished(run)}, args.include_package)

    rows = [sweeps.summary(folder, each, args.seeds) for each in variants]
    sweeps.write_csv(rows, folder / "summary.csv")
    table = "\n".join(sweeps.markdown(rows))
    with open_output(folder / "summary.md") as stream:
        stream.write(table + "\n")
    print(table)
    print(f"summary: {folder / 'summary.csv'}", file=sys.stderr)
    if failed := [str(run.relative_to(folder)) for run in runs if not has_finished(run)]:
        raise InputError(f"{len(failed)} of {len(runs)} runs failed: {', '.join(failed)}")


COMMAND = Command(
    "sweep", "Train configs over seeds and settings, and tabulate the scores.", _add_arguments, _run
)
