"""The one way that anything is written: a guard, and an atomic replacement."""

import itertools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from qa_plugins.errors import InputError
from qa_plugins.run_files import is_run, run_files

Location = str | os.PathLike[str]

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_HEADER_BYTES = len("Id,Predicted\r\n")  # a partial file with no more than this holds no result


def _identity(file: Path | int) -> tuple[int, int] | None:
    """The same for every spelling of one regular file, and None for anything else."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        for folder, _, names in os.walk(path):
            yield from (Path(folder, name) for name in names)


def _files_read(name: str) -> Iterable[Path | int]:
    if name == "-":
        return [_STDIN]
    if name.startswith("builtin:"):
        return _files_in([Path(__file__).with_name("builtin")])
    path = Path(os.path.expanduser(name.removeprefix("hf://")))
    return _files_in(run_files(path) if is_run(path) else [path])


def refuse_overwriting(
    outputs: Iterable[Location | None], inputs: Iterable[Location | None]
) -> None:
    """Refuses an output that is an input or another output, however either is spelt.

    An input is a file, a folder (any file in it; of a run, its own files), a MODEL or `-`.
    Standard output is always checked.
    """
    named = [os.fspath(each) for each in outputs if each and each != "-"]
    files = [Path(name).expanduser().resolve() for name in named if not _is_stream(name)]
    for index, file in enumerate(files):
        if file in files[:index]:
            raise InputError(f"{file} is named for two outputs")
    written = {_identity(Path(name).expanduser()): name for name in named}
    written.pop(None, None)
    redirected = _identity(_STDOUT)
    for name in (os.fspath(each) for each in inputs if each):
        # `> FOLDER/answers` has made its file already, so only a file that is named can clash.
        if redirected and redirected == _identity(_STDIN if name == "-" else Path(name)):
            raise InputError(f"standard output goes to {name}, which is also an input")
        for read in _files_read(name) if written else ():
            if output := written.get(_identity(read)):
                within = f" (of {name})" if isinstance(read, Path) and read != Path(name) else ""
                raise InputError(f"{output} is also an input{within}, and would be overwritten")


def _standard_stream(location: Location | None) -> int | None:
    if not location or location == "-":
        return _STDOUT
    for descriptor in (_STDOUT, _STDERR):
        with suppress(OSError):
            if os.path.samestat(os.stat(os.path.expanduser(location)), os.fstat(descriptor)):
                return descriptor
    return None


def _is_stream(location: Location | None) -> bool:
    """A pipe, a device, or a file that the shell has opened. It is added to, never replaced."""
    path = Path(location or "").expanduser()
    return (
        _standard_stream(location) is not None
        or (path.exists() and not (path.is_file() or path.is_dir()))
        or path.parent.resolve() == Path("/dev/fd").resolve()
    )


def _target(location: Location) -> Path:
    """A link is followed, so that it stays a link."""
    target = Path(location).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _publish(draft: Path, target: Path) -> None:
    if draft.is_file():
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file.")
        with draft.open("rb") as written:
            os.fsync(written.fileno())
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def _draft(name: str, within: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(".draft", f".{name[:50]}.", within) as private:
        yield Path(private, name)


@contextmanager
def replacing(location: Location) -> Iterator[Path]:
    """Yields a path to write a file or a new folder at. It becomes `location` once it is whole."""
    if _is_stream(location):
        with _draft("output", None) as draft:
            yield draft
            with draft.open("rb") as source, _open_stream(location) as stream:
                shutil.copyfileobj(source, stream.buffer)
        return
    target = _target(location)
    with _draft(target.name, target.parent) as draft:
        yield draft
        _publish(draft, target)


def refuse_other_folder(location: Location, marker: str, kind: str) -> None:
    """A folder may be written if it is new, empty, or of this `kind`: one that holds `marker`."""
    folder = Path(location).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{location} is a file. Name a folder.")
    others = folder.is_dir() and any(not each.match(".*.draft") for each in folder.iterdir())
    if others and not (folder / marker).exists():
        raise InputError(f"{location} is not {kind}, and is not empty. Name another folder.")


@contextmanager
def replacing_folder(location: Location, marker: str, kind: str) -> Iterator[Path]:
    """Yields an empty folder. Once it is whole, its entries replace their namesakes in `location`.

    Anything else in `location` stays. The new folder must hold `marker` too.
    """
    refuse_other_folder(location, marker, kind)
    target = _target(location)
    existed = target.exists()
    with _draft(target.name, target if existed else target.parent) as draft:
        draft.mkdir()
        yield draft
        if not existed:
            return _publish(draft, target)
        old = Path(tempfile.mkdtemp(dir=draft.parent))
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == marker):
            if entry.is_dir() and (target / entry.name).exists():
                (target / entry.name).replace(old / entry.name)
            _publish(entry, target / entry.name)


def _open_text(file: Path | int, mode: str, buffering: int = -1) -> TextIO:
    return open(  # type: ignore[return-value]
        file,
        mode,
        buffering,
        encoding="utf-8",
        errors="backslashreplace",  # a lone surrogate becomes its JSON escape
        newline="",
        closefd=isinstance(file, Path),
    )


def _open_stream(location: Location | None) -> TextIO:
    descriptor = _standard_stream(location)
    sys.stdout.flush()
    if descriptor is None:
        return _open_text(Path(location or "").expanduser(), "a", buffering=1)
    return _open_text(sys.stdout.fileno() if descriptor == _STDOUT else descriptor, "w", 1)


def _new_partial(target: Path) -> Path:
    """NAME.partial, or NAME.2.partial and so on: one that exists is never ours to overwrite."""
    mode = stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR if target.exists() else 0o666
    for number in itertools.count(1):
        path = target.with_name(f"{target.name}{f'.{number}' * (number > 1)}.partial")
        with suppress(FileExistsError):
            path.touch(mode, exist_ok=False)
            break
    return path


@contextmanager
def open_output(location: Location | None) -> Iterator[TextIO]:
    """Text for a file, or standard output. A failure leaves the results so far in NAME.partial."""
    if location is None or _is_stream(location):
        with _open_stream(location) as stream:
            yield stream
        return
    target = _target(location)
    if target.is_dir():
        raise InputError(f"{location} is a folder. Name a file.")
    partial = _new_partial(target)
    try:
        with _open_text(partial, "w") as stream:
            yield stream
    except BaseException:
        if partial.stat().st_size <= _HEADER_BYTES:
            partial.unlink()
        raise
    _publish(partial, target)


def spreadsheet_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return "'" + cell if cell.lstrip().startswith(tuple("=+-@")) else cell
