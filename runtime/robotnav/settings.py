"""Reading what users write: text files, and TOML checked against typed settings."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from robotnav.errors import InputError

MAX_TEXT_BYTES = 20_000_000


class Settings(BaseModel):
    """Immutable, finite, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


SettingsT = TypeVar("SettingsT", bound=BaseModel)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than {MAX_TEXT_BYTES // 10**6} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error


def validate(kind: type[SettingsT], values: Any, source: object) -> SettingsT:
    """Check `values`; a complaint names `source`, the key and the value."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the more useful of the two.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in first["loc"])
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            complaint = f"unknown key {key}. Correct its spelling or remove it"
        elif first["type"] == "missing":
            complaint = f"{key} is missing. Add it"
        elif isinstance(first["input"], dict):
            complaint = f"{key}: {reason}" if key else reason
        else:
            complaint = f"{key} = {first['input']!r}: {reason[0].lower()}{reason[1:]}"
        raise InputError(f"{source}: {complaint}.") from error
