"""The one way that anything is written: a guard, and an atomic replacement."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from qa_plugins.errors import InputError


def refuse_overwriting(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    sources = [Path(name) for name in inputs if Path(name).is_file()]
    for output in filter(None, outputs):
        if Path(output).is_file() and any(map(Path(output).samefile, sources)):
            raise InputError(f"{output} is also an input, and would be overwritten")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or folder at. It becomes `target` only once it is whole."""
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


@contextmanager
def open_output(location: str | None) -> Iterator[TextIO]:
    """A file is written as NAME.partial and renamed when whole, so a failure destroys nothing."""
    plain = location not in (None, "-")
    target = Path(location or "").expanduser()
    if plain and (target.is_file() or not target.exists()) and not target.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(target.name + ".partial")
    else:
        draft = target  # a pipe, a device or a link
    try:
        with open(
            draft if plain else sys.stdout.fileno(),
            "w",
            buffering=-1 if draft != target else 1,
            encoding="utf-8",
            errors="backslashreplace",  # a lone surrogate becomes its JSON escape
            newline="",
            closefd=plain,
        ) as stream:
            yield stream
    except BaseException:
        if draft != target and draft.exists() and draft.stat().st_size < len("Id,Predicted\r\n\n"):
            draft.unlink()
        raise
    if draft != target:
        draft.replace(target)
