"""How a `type` in a config finds its class.

Importing everything that might be named takes seconds, so it happens when a name is missed.
While an archive is opening, a name never imports a module of the archive's choosing.
"""

import sys
from contextvars import ContextVar
from typing import Any

opening_archive: ContextVar[bool] = ContextVar("opening_archive", default=False)


def _register_ours() -> None:
    import qa_plugins.registrables  # noqa: F401


def is_ours(name: object) -> bool:
    """Whether this package registers the name. Other people's may start with `qa_` too."""
    if not (isinstance(name, str) and name.startswith("qa_")):
        return False
    from allennlp.common import Registrable

    _register_ours()
    found = (names[name][0] for names in Registrable._registry.values() if name in names)
    return any(each.__module__.startswith("qa_plugins.") for each in found)


def _import_home_of(base: type, name: object) -> None:
    from allennlp.common import Registrable

    if not isinstance(name, str) or "." in name or not issubclass(base, Registrable):
        return
    if name.startswith("qa_") and name not in Registrable._registry.get(base, ()):
        _register_ours()
    if name not in Registrable._registry.get(base, ()):
        from allennlp.common.plugins import import_plugins

        import_plugins()


def patch_from_params(module: Any) -> None:
    stock_from_params = module.FromParams.from_params.__func__

    def from_params(
        cls: type,
        params: Any,
        constructor_to_call: Any = None,
        constructor_to_inspect: Any = None,
        **extras: Any,
    ) -> Any:
        if constructor_to_call is None:
            name = params.params.get("type") if isinstance(params, module.Params) else params
            _import_home_of(cls, name)
        return stock_from_params(cls, params, constructor_to_call, constructor_to_inspect, **extras)

    module.FromParams.from_params = classmethod(from_params)


def patch_registrable(module: Any) -> None:
    stock_resolve = module.Registrable.resolve_class_name.__func__

    def resolve_class_name(cls: type, name: str) -> Any:
        _import_home_of(cls, name)
        if opening_archive.get() and "." in name and name not in module.Registrable._registry[cls]:
            home, _, attribute = name.rpartition(".")
            found = vars(sys.modules[home]).get(attribute) if home in sys.modules else None
            if not (isinstance(found, type) and issubclass(found, cls)):
                raise module.ConfigurationError(
                    f"the archive names '{name}', which is not a registered {cls.__name__}. "
                    "If it is your own class, import its package first (--include-package)."
                )
        return stock_resolve(cls, name)

    module.Registrable.resolve_class_name = classmethod(resolve_class_name)
