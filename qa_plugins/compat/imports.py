"""What AllenNLP's `import` statements get in place of names that are gone, or slow to load."""

import builtins
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

# Libraries that AllenNLP imports at start-up but needs only for parts that most commands never
# touch. They load on first use, which also makes the uninstalled ones (torchvision, datasets,
# py-rouge) optional.
DEFERRED = {
    "datasets",
    "h5py",
    "huggingface_hub",  # HfFolder and Repository are gone; only `push-to-hf` uses them
    "nltk",
    "pkg_resources",
    "rouge",
    "scipy",
    "sklearn",
    "tensorboardX",
    "torchvision",
    "transformers",
}


class Deferred:
    """Stands for a module, or for a name in one, and imports it when it is really used."""

    def __init__(self, *path: str) -> None:
        self._path = path

    def _resolve(self) -> Any:
        found = importlib.import_module(self._path[0])
        for depth, name in enumerate(self._path[1:], start=2):
            if not hasattr(found, name):
                importlib.import_module(".".join(self._path[:depth]))
            found = getattr(found, name)
        return found

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._resolve()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_path":
            raise AttributeError(name)
        return _replacement((*self._path, name)) or Deferred(*self._path, name)

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (self._resolve(),)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, self._resolve())

    def __getitem__(self, key: Any) -> Any:
        return self._resolve()[key]

    def __contains__(self, key: Any) -> bool:
        return key in self._resolve()


def _replacement(path: tuple[str, ...]) -> Any:
    if path in (("transformers", "AdamW"), ("transformers", "Adafactor")):
        from qa_plugins.compat import optimizers

        return getattr(optimizers, path[1])
    if path == ("nltk", "download"):  # allennlp-models calls it on import, at every start
        return lambda *args, **kwargs: False
    if path == (
        "rouge",
        "Rouge",
    ):  # built on import, for NarrativeQA's scorer, which is unsupported
        return lambda **options: None
    return None


def adapted_import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> Any:
    parts = name.split(".")
    # Imports inside functions are already lazy, and callers expect the real thing from them.
    at_top_level = locals is not None and locals is globals
    if level == 0 and at_top_level and parts[0] in DEFERRED:
        return Deferred(*parts) if fromlist else Deferred(parts[0])
    return builtins.__import__(name, globals, locals, fromlist or (), level)
