"""The user's own Python, named as `file.py:name` or `module:name`."""

import importlib
import runpy
from typing import Any

from robotnav.errors import InputError


def load_own(reference: str, kind: str) -> Any:
    """None if the file or module has no such name."""
    source, _, name = reference.rpartition(":")
    try:
        names = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"Cannot load the {kind} {source}: {error}. Correct it, or its name.") from error
    return names.get(name)
