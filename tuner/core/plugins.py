"""Families and strategies are found by file name, so adding one means adding one module."""

import importlib
import pkgutil
from importlib.util import find_spec
from typing import Any

from tuner.errors import InputError, suggestion


def plugin_names(package: str) -> list[str]:
    """Without importing `package`. Modules that start with an underscore hold what the plug-ins share."""
    found = find_spec(package)
    assert found
    modules = pkgutil.iter_modules(found.submodule_search_locations)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def load_plugin(package: str, name: str, kind: str) -> Any:
    """The `PLUGIN` of the module `package.name`."""
    if name not in (known := plugin_names(package)):
        raise InputError(f"There is no {kind} '{name}'. {suggestion(name, known)}")
    return importlib.import_module(f"{package}.{name}").PLUGIN
