"""Families and strategies are found by file name, so adding one means adding one module."""

import importlib
import pkgutil
from typing import Any

from tuner.errors import InputError, suggestion


def plugin_names(package: str) -> list[str]:
    """Modules that start with an underscore hold what the plug-ins share."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def load_plugin(package: str, name: str, kind: str) -> Any:
    """The `PLUGIN` of the module `package.name`."""
    if name not in (known := plugin_names(package)):
        raise InputError(f"There is no {kind} '{name}'. {suggestion(name, known)}")
    return importlib.import_module(f"{package}.{name}").PLUGIN
