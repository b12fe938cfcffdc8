"""Signals as a flag that loops look at, so that no signal can interrupt a half-written command or the clean-up."""

import signal
from typing import Any, Self

from robotnav.errors import RobotnavError


class Interrupted(RobotnavError):
    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}.")
        self.number = number
        self.exit_code = 128 + number


class Signals:
    """A context manager for the main thread."""

    def __init__(self, honour_nohup: bool = False) -> None:
        self._numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT]
        if not (honour_nohup and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN):
            self._numbers.append(signal.SIGHUP)
        self._caught: list[int] = []
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in self._numbers:
            self._previous[number] = signal.signal(number, lambda caught, _: self._caught.append(caught))
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def check(self) -> None:
        if self._caught:
            raise Interrupted(self._caught[0])
