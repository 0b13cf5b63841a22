"""Claims a folder for a run. A run that is there stays until its successor has taken a step.

The successor starts in a hidden folder inside the old run. After its first step its files move
up, and a link takes the hidden folder's place, so every path that it has handed out stays good.
"""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qa_plugins.archives.layout import BEST_WEIGHTS, INITIAL_WEIGHTS
from qa_plugins.errors import InputError
from qa_plugins.run_files import has_trained_weights, is_run, run_files
from qa_plugins.writing import refuse_overwriting

_SUCCESSOR, _LINK = ".successor", ".successor.link"


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _is_empty(folder: Path) -> bool:
    return all(path.match(".*.draft") for path in folder.glob("*"))


def _move_into(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        if entry.is_dir() and (target / entry.name).is_dir():
            _move_into(entry, target / entry.name)
        else:
            entry.replace(target / entry.name)
    source.rmdir()


def _succeed(folder: Path) -> None:
    # The two files that make it a run are replaced, and never missing.
    _remove(path for path in run_files(folder) if path.name not in ("config.json", "meta.json"))
    _move_into(folder / _SUCCESSOR, folder)


def step_taken(working: Path) -> None:
    """The trainer's word that the run in `working` has begun, and may replace its predecessor."""
    if working.name != _SUCCESSOR or working.is_symlink():
        return
    try:
        working.with_name(_LINK).symlink_to(".")
    except OSError:  # a file system without links: `_settle` replaces the run when this one ends
        return
    _succeed(working.parent)
    working.with_name(_LINK).replace(working)


def _settle(folder: Path) -> None:
    """Ends a succession, whether it went well, failed or was killed."""
    successor = folder / _SUCCESSOR
    if not successor.is_symlink() and successor.is_dir() and has_trained_weights(successor):
        _succeed(folder)
    _remove([successor, folder / _LINK])


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # not every file system has locks
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another process is training in {folder}") from None
        yield
    finally:
        os.close(descriptor)


def refuse_folder(folder: Path, recover: bool, force: bool) -> None:
    if recover and force:
        raise InputError("--recover keeps a run and --force replaces it, so give only one")
    if folder.exists() and not (folder.is_dir() and (_is_empty(folder) or is_run(folder))):
        raise InputError(f"{folder} is not a run, and is not empty. Choose another with -s.")
    if is_run(folder) and not (recover or force):
        raise InputError(
            f"{folder} already holds a run. Continue it with --recover, replace it with --force, "
            "or choose another folder with -s."
        )


def _has_begun(folder: Path) -> bool:
    stored = any((folder / name).exists() for name in (INITIAL_WEIGHTS, BEST_WEIGHTS))
    return stored or has_trained_weights(folder)


@contextmanager
def claimed(folder: Path, recover: bool, force: bool, inputs: Iterable[str]) -> Iterator[Path]:
    """Yields the folder to train in, which is empty unless it holds a run to recover."""
    refuse_folder(folder, recover, force)
    if force:
        own = run_files(folder)
        refuse_overwriting([file for path in own for file in (path, *path.rglob("*"))], inputs)
    made = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        _settle(folder)
        _remove(folder.glob(".*.draft"))  # left by a kill
        occupied = not _is_empty(folder)
        new = not (recover and _has_begun(folder))
        try:
            yield folder / _SUCCESSOR if occupied and new else folder
        except Exception:
            if not occupied and not _has_begun(folder):  # so the mended command needs no --force
                _remove(run_files(folder))
                for empty in (folder / "log", *[folder] * made):
                    with suppress(OSError):
                        empty.rmdir()
            raise
        finally:
            _settle(folder)
