"""Signals as a flag that loops look at, so that no signal can interrupt a half-written command or the clean-up."""

import contextlib
import signal
from collections.abc import Iterator
from typing import Any, Self

from robotnav.errors import RobotnavError
from robotnav.service.supervisor_process import STOP_SIGNALS


class Interrupted(RobotnavError):
    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}.")
        self.number = number
        self.exit_code = 128 + number


@contextlib.contextmanager
def stop_signals_blocked() -> Iterator[None]:
    """Around the start of a process, which inherits the block."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Signals:
    """A context manager for the main thread."""

    def __init__(self, honour_nohup: bool = False) -> None:
        under_nohup = honour_nohup and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        self._numbers = [number for number in STOP_SIGNALS if not (under_nohup and number == signal.SIGHUP)]
        self.caught: list[int] = []
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in self._numbers:
            self._previous[number] = signal.signal(number, lambda caught, _: self.caught.append(caught))
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def check(self) -> None:
        if self.caught:
            raise Interrupted(self.caught[0])
