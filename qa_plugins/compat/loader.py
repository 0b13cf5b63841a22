"""Loads AllenNLP's modules with adapted imports, and patches them once they have run."""

import builtins
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

from qa_plugins.compat.imports import adapted_import
from qa_plugins.errors import NotInstalledError
from qa_plugins.memory import collector_paused

Patch = Callable[[ModuleType], None]


class AdaptingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, patch: Patch) -> None:
        super().__init__(name, path)
        self._patch = patch

    def exec_module(self, module: ModuleType) -> None:
        # A private `__import__` changes what this module sees, and what no other library sees.
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": adapted_import}
        with collector_paused():
            super().exec_module(module)
        self._patch(module)


def find_adapted(
    name: str, path: Sequence[str] | None, caller: object, patch: Patch
) -> ModuleSpec | None:
    """`patch` gets the module before anything can import a name from it."""
    others = (finder for finder in sys.meta_path if finder is not caller)
    spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
    if spec is not None and spec.origin and isinstance(spec.loader, SourceFileLoader):
        spec.loader = AdaptingLoader(name, spec.origin, patch)
    elif spec is None and "." not in name:
        # A loader that raises, so that `importlib.util.find_spec` itself never does.
        return ModuleSpec(name, _MissingLoader(name, ""))
    return spec


class _MissingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        raise NotInstalledError(self.name)
