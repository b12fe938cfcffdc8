"""Choosing a module of a package by name, so that adding a reward or a learner means adding one file."""

import importlib
import pkgutil
from types import ModuleType

from robotnav.errors import InputError


def choose(package: str, kind: str, name: str) -> ModuleType:
    """Modules whose names begin with an underscore are shared parts, not choices."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = sorted(module.name.replace("_", "-") for module in modules if not module.name.startswith("_"))
    if name.lower() not in names:
        raise InputError(f"There is no {kind} named '{name}'. Choose one of: {', '.join(names)}.")
    return importlib.import_module(f"{package}.{name.lower().replace('-', '_')}")
