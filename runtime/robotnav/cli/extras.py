"""Loading the workstation's code only when a command needs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from robotnav.errors import InputError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports from `robotnav_trainer`: says how to install what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. In a clone of robotnav, run: pip install ".[{extra}]"') from error
