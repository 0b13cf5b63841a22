"""Checks on the values in a row, with messages that say what was found."""

from collections.abc import Mapping
from typing import Any

from qa_plugins.errors import InputError


def first(row: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if row.get(key) is not None:
            return row[key]
    return None


def kind(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
    return "null" if value is None else kinds.get(type(value)) or f"the value {value!r:.40}"


def as_text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"'{name}' must be text, but is {kind(value)}")
    return value


def is_missing(value: Any) -> bool:
    """In any of the ways that tables write a number or a flag that is not there."""
    if isinstance(value, list | dict):
        return False
    return str(value).strip().lower() in ("", "none", "null", "nan", "na", "n/a", "<na>", "-")


def as_offset(value: Any) -> int | None:
    if type(value) is not int:
        if is_missing(value):
            return None
        try:
            value = int(float(value))
        except (TypeError, ValueError, OverflowError):
            found = f"{value!r:.40}" if isinstance(value, str) else kind(value)
            raise InputError(f"an answer's offset must be a number, but is {found}") from None
    return value if value >= 0 else None


def as_flag(value: Any, name: str) -> bool | None:
    if isinstance(value, bool) or is_missing(value):
        return value if isinstance(value, bool) else None
    word = kind(value) if isinstance(value, list | dict) else str(value).strip().lower()
    if word in ("true", "t", "yes", "y", "1", "1.0"):
        return True
    if word in ("false", "f", "no", "n", "0", "0.0"):
        return False
    raise InputError(f"'{name}' must be true or false, but is {word:.40}")
