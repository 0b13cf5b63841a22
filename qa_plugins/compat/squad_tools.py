"""allennlp-models' copy of the official SQuAD scorer, without importing the package around it."""

import importlib.util
import runpy
from collections.abc import Callable
from pathlib import Path

from qa_plugins.compat.hook import NotInstalledError

_package = importlib.util.find_spec("allennlp_models")
if _package is None or not _package.submodule_search_locations:
    raise NotInstalledError("allennlp_models")
_tools = runpy.run_path(
    str(Path(_package.submodule_search_locations[0], "rc", "tools", "squad.py"))
)

normalize_answer: Callable[[str], str] = _tools["normalize_answer"]
compute_f1: Callable[[str, str], float] = _tools["compute_f1"]
