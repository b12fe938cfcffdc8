"""Finding the base driver that a profile names."""

import importlib
import inspect
import pkgutil
from functools import cache

from robotnav.devices import bases
from robotnav.devices.interface import Base
from robotnav.errors import InputError
from robotnav.own_code import load_own


def base_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(bases.__path__))


@cache
def base_driver(name: str | None) -> type[Base]:
    """A shipped driver by name, or the user's own as `file.py:Class` or `module:Class`."""
    if name and ":" in name:
        return _own_driver(name)
    if name is None or name.lower() not in base_names():
        problem = f"There is no base driver '{name}'" if name else "The profile names no base driver"
        raise InputError(f"{problem}. Set base.driver to one of {', '.join(base_names())}, or to file.py:Class.")
    module = importlib.import_module(f"{bases.__name__}.{name.lower()}")
    return next(kind for kind in vars(module).values() if _is_driver(kind) and kind.__module__ == module.__name__)


def _is_driver(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Base)


def _own_driver(name: str) -> type[Base]:
    source, _, class_name = name.rpartition(":")
    kind = load_own(name, "base driver")
    if kind is None or not _is_driver(kind):
        raise InputError(f"{source} has no class {class_name} derived from robotnav.devices.Base. Correct base.driver.")
    missing = [attribute for attribute in ("baud", "stop_bytes") if not getattr(kind, attribute, None)]
    if missing or inspect.isabstract(kind):
        raise InputError(f"{name} must also define {', '.join(missing + sorted(kind.__abstractmethods__))}.")
    return kind
