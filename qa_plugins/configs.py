"""Configs in Jsonnet: the shipped experiments, their variables, and their hidden fields."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qa_plugins.errors import InputError

_VARIABLES = ("TRAIN", "DEV", "VECTORS", "TEACHER", "ENCODER", "PIPELINE", "START", "NATURAL")
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\|\|\|.*?\|\|\|"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|(?://|#)[^\n]*|/\*.*?\*/", re.S)
_IMPORT = re.compile(r"""\bimport\s*['"]([^'"]+)['"]""")
_HIDDEN_FIELD = re.compile(r"""[{,]\s*['"]?(\w+)['"]?\s*\+?::(?!:)""")
_READ = re.compile(r"""\.\s*(\w+)|['"](\w+)['"](?!\s*\+?:)""")


def experiments_folder() -> Path:
    """Inside the package once installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    inside = package / "experiments"
    return inside if inside.is_dir() else package.parent / "experiments"


def find_experiment(name: str) -> str:
    if Path(name).is_file() or "://" in name:
        return name
    folder = experiments_folder()
    shipped = {str(p.relative_to(folder).with_suffix("")): p for p in folder.rglob("*.jsonnet")}
    key = name.removeprefix("experiments/").removesuffix(".jsonnet")
    if path := shipped.get(key) or shipped.get(f"ablations/{key}"):
        return str(path)
    raise InputError(f"{name}: no such file. The experiments are: {', '.join(sorted(shipped))}")


def extend_jsonnet(params: Any) -> None:
    """Lets any config import the shipped experiments, and leave their variables unset."""
    evaluate = params.evaluate_file

    def evaluate_file(filename: str, ext_vars: dict[str, str]) -> str:
        variables = {f"QA_{name}": "" for name in _VARIABLES} | ext_vars
        return evaluate(filename, ext_vars=variables, jpathdir=str(experiments_folder()))

    params.evaluate_file = evaluate_file


def _code(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text)


def _with_imports(config: Path) -> dict[Path, str]:
    """Jsonnet's imports are always literal, so all can be found without running it."""
    files, waiting = dict[Path, str](), [config]
    while waiting:
        if (path := waiting.pop().resolve()) not in files and path.is_file():
            files[path] = _code(path.read_text("utf-8", "replace"))
            for name in _IMPORT.findall(files[path]):
                beside = path.parent / name
                waiting.append(beside if beside.exists() else experiments_folder() / name)
    return files


def _names_read(code: str) -> set[str]:
    return {dotted or quoted for dotted, quoted in _READ.findall(code)}


def refuse_unread_fields(config: str, overrides: str = "", given: Iterable[str] = ()) -> None:
    """A hidden field that nothing reads, such as a misspelt one, would change nothing in silence.

    `given` names more fields that are to be set. A library may define what it likes.
    """
    code = _code(overrides)
    if hidden := set(_HIDDEN_FIELD.findall(code)) - _names_read(code):
        raise InputError(f"-o cannot set the hidden field {min(hidden)}. Set it in a config file.")
    files, names = _with_imports(Path(config)), list(given)
    read = _names_read(" ".join(files.values()))
    for path, code in files.items():
        if path.suffix != ".libsonnet" and not path.is_relative_to(experiments_folder()):
            names += _HIDDEN_FIELD.findall(code)
    for name in names:
        if name not in read:
            known = sorted(read.intersection(_HIDDEN_FIELD.findall(" ".join(files.values()))))
            like = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {like[0]}?" if like else f"It reads: {', '.join(known) or 'none'}"
            raise InputError(f"nothing in {config} reads the hidden field {name}. {hint}")
