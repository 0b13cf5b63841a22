"""Importing this module registers every `qa_` name. A config that uses one imports it."""

import importlib
import pkgutil

for _name in ("data", "modules", "models", "backends", "training"):
    _package = importlib.import_module(f"qa_plugins.{_name}")
    for _module in pkgutil.walk_packages(_package.__path__, f"{_package.__name__}."):
        importlib.import_module(_module.name)
