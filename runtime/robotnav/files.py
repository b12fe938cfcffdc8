"""The user's files: finding, reading and creating them, with errors that say what to do."""

import os
from pathlib import Path

from robotnav.errors import InputError

MAX_TEXT_BYTES = 20_000_000


def named_in(folder: Path, name: str) -> Path:
    """A path that a file in `folder` names. It may have been typed on Windows."""
    return folder / os.path.expanduser(name.replace("\\", "/"))


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than {MAX_TEXT_BYTES // 10**6} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        remedy = "Save it as UTF-8, and a spreadsheet as CSV. Of a map, give the YAML file."
        raise InputError(f"{path} is not UTF-8 text. {remedy}") from error


def write_new(path: Path, data: bytes) -> None:
    """Overwrites nothing, and leaves no part of a file behind. Raises `OSError`."""
    with path.open("xb", buffering=0) as file:
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            path.unlink()
            raise
