"""Loads AllenNLP's modules with adapted imports, and patches some of them once they have run."""

import builtins
import pkgutil
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

from qa_plugins.compat.hook import AllenNlpFinder
from qa_plugins.compat.imports import adapted_import
from qa_plugins.errors import NotInstalledError
from qa_plugins.memory import collector_paused

# Each function gets the module before anything can import a name from it.
PATCHES = {
    "allennlp.commands": "qa_plugins.commands.install:add_commands",
    "allennlp.common.from_params": "qa_plugins.compat.registry:patch_from_params",
    "allennlp.common.logging": "qa_plugins.compat.patches:allow_quiet_console",
    "allennlp.common.params": "qa_plugins.compat.patches:extend_jsonnet",
    "allennlp.common.registrable": "qa_plugins.compat.registry:patch_registrable",
    "allennlp.data.vocabulary": "qa_plugins.compat.patches:write_vocabulary_atomically",
    "allennlp.models.archival": "qa_plugins.archives.stock:patch_archival",
    "allennlp.training.learning_rate_schedulers.pytorch_lr_schedulers": (
        "qa_plugins.compat.patches:mend_plateau_scheduler"
    ),
    "allennlp.training.moving_average": "qa_plugins.compat.patches:mend_moving_average",
}


class AdaptingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # A private `__import__` changes what this module sees, and what no other library sees.
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": adapted_import}
        with collector_paused():
            super().exec_module(module)
        if self.name in PATCHES:
            pkgutil.resolve_name(PATCHES[self.name])(module)


def find_adapted(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    others = (finder for finder in sys.meta_path if finder is not AllenNlpFinder)
    spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
    if spec is not None and spec.origin and isinstance(spec.loader, SourceFileLoader):
        spec.loader = AdaptingLoader(name, spec.origin)
    elif spec is None and "." not in name:
        # A loader that raises, so that `importlib.util.find_spec` itself never does.
        return ModuleSpec(name, _MissingLoader(name, ""))
    return spec


class _MissingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        raise NotInstalledError(self.name)
