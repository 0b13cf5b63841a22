"""Makes a mistake in a config a ConfigurationError, where AllenNLP raises a built-in error."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, get_origin


def _typed(module: Any, error: Exception, message: str) -> Exception:
    """Still of its first type too, for code that catches that."""
    if isinstance(error, module.ConfigurationError):
        return error
    return type("ConfigurationError", (module.ConfigurationError, type(error)), {})(message)


def patch_params(module: Any) -> None:
    """Bad Jsonnet, and an override of something that is not there."""

    def typed(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except (RuntimeError, ValueError, TypeError) as error:
                raise _typed(module, error, str(error)) from None

        return call

    for name in ("evaluate_file", "evaluate_snippet", "with_overrides"):
        setattr(module, name, typed(getattr(module, name)))
    module.Params.pop_int = typed(module.Params.pop_int)


def _holds_objects(value: Any, annotation: Any) -> bool:
    """Whether constructors run for this value. Their errors may be anything."""
    if hasattr(annotation, "from_params"):
        return isinstance(value, Mapping | str)
    if (origin := get_origin(annotation)) is None:
        return False
    return isinstance(value, Mapping if origin in (dict, Mapping) else list | Mapping)


def patch_from_params(module: Any) -> None:
    """A value of the wrong type, and a misspelt key that `**kwargs` would hand on."""
    stock_construct, stock_create = module.construct_arg, module.create_kwargs

    def construct_arg(
        class_name: str,
        argument_name: str,
        popped_params: Any,
        annotation: Any,
        default: Any,
        **extras: Any,
    ) -> Any:
        try:
            return stock_construct(
                class_name, argument_name, popped_params, annotation, default, **extras
            )
        except (TypeError, AttributeError) as error:
            if _holds_objects(popped_params, annotation):
                raise
            raise _typed(module, error, f"{argument_name} of {class_name}: {error}") from None

    def create_kwargs(constructor: Any, cls: type, params: Any, **extras: Any) -> dict[str, Any]:
        ours = cls.__module__.startswith("qa_plugins.")
        if unknown := ours and params.keys() - module.infer_params(cls, constructor).keys():
            raise module.ConfigurationError(f"{cls.__name__} has no setting {min(unknown)}")
        return stock_create(constructor, cls, params, **extras)

    module.construct_arg, module.create_kwargs = construct_arg, create_kwargs
