"""What the doctor found, and the profile that describes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from robotnav.errors import HardwareError, InputError, RobotnavError
from robotnav.files import write_new
from robotnav.profile import Profile
from robotnav.settings import validate


class Verdict(StrEnum):
    OK = auto()
    NOTE = auto()
    FAIL = auto()


class Finding(NamedTuple):
    verdict: Verdict
    topic: str
    text: str


class Report:
    def __init__(self, profile: Profile, show: Callable[[Finding], None] | None = None) -> None:
        self.profile = profile
        """The profile that was examined, with what was found written into it."""
        self.findings: list[Finding] = []
        self.exit_code = 0
        """That of the first failure."""
        self._show = show

    def ok(self, topic: str, text: str) -> None:
        self._add(Finding(Verdict.OK, topic, text))

    def note(self, topic: str, text: str) -> None:
        self._add(Finding(Verdict.NOTE, topic, text))

    def fail(self, topic: str, text: str, exit_code: int = HardwareError.exit_code) -> None:
        self.exit_code = self.exit_code or exit_code
        self._add(Finding(Verdict.FAIL, topic, text))

    @contextmanager
    def checking(self, topic: str) -> Iterator[None]:
        """Turns an error into a finding, so that the other checks still run."""
        try:
            yield
        except (HardwareError, InputError) as error:
            self.fail(topic, str(error), error.exit_code)

    def amend(self, section: str, **found: Any) -> None:
        values = self.profile.model_dump()
        self.profile = validate(Profile, values | {section: values[section] | found}, "What the doctor measured")

    def save(self, path: Path) -> None:
        """Write `profile` as TOML, to a file that does not exist yet."""
        values = self.profile.model_dump(exclude={"name"}, exclude_none=True)
        values["body"] = {key: size_m for key, size_m in values["body"].items() if size_m}
        try:
            write_new(path, tomli_w.dumps(values).encode())
        except OSError as error:
            raise cannot_save(path, str(error.strerror)) from error

    def _add(self, finding: Finding) -> None:
        self.findings.append(finding)
        if self._show:
            self._show(finding)


def cannot_save(path: Path, reason: str) -> RobotnavError:
    return InputError(f"Cannot save the profile as {path}: {reason.lower()}. Give a new file in an existing folder.")
