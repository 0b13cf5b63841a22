"""Loads spaCy pipelines that are already on this machine."""

import importlib.util
from collections.abc import Collection
from pathlib import Path
from typing import Any

from qa_plugins.errors import InputError


def find_pipeline(name: str) -> Path:
    """The folder with the config.cfg of the pipeline that has this name or folder."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
        if spec is None or spec.origin is None:
            raise InputError(
                f"the spaCy pipeline {name} is not installed. Install it with:\n\n"
                f"    python -m spacy download {name}\n"
            )
        folder = Path(spec.origin).parent
    # An installed package keeps its data one folder down.
    config = next(iter([*folder.glob("config.cfg"), *folder.glob("*/config.cfg")]), None)
    if config is None:
        raise InputError(f"{name} is not a spaCy pipeline: it has no config.cfg")
    return config.parent


def load_pipeline(name: str, keep: Collection[str]) -> Any:
    """Loads only the components that `keep`'s factories make."""
    import spacy

    folder = find_pipeline(name)
    components = spacy.util.load_config(folder / "config.cfg")["components"]
    unwanted = [key for key, part in components.items() if part.get("factory") not in keep]
    return spacy.load(folder, exclude=unwanted)
