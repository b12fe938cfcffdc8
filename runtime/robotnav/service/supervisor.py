"""The control process's hold on its stop supervisor. Each of the two watches the other."""

import contextlib
import math
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from robotnav.errors import HardwareError
from robotnav.service import supervisor_process
from robotnav.service.signals import stop_signals_blocked
from robotnav.service.supervisor_process import EPITAPH, GUARD, HEARTBEAT, LITTER, PARTING, PATIENCE_S

HEARTBEAT_S = 0.05
LATE_S = PATIENCE_S - HEARTBEAT_S
"""A loop that stalls for longer may have been stopped by the supervisor."""
CRASH_WHILE_LOADING = (
    "robotnav died while loading its numeric libraries, before the motors were enabled. On a Jetson that is usually "
    "onnxruntime: install version 1.27 or later, or bring every core online (sudo nvpmodel -m 0)."
)


class Supervisor:
    """Make it before any thread: as process 1, which takes all others with it when it dies, it forks.

    The supervisor then stays process 1 and the caller carries on as its child.
    """

    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._process: subprocess.Popen[bytes] | None = None
        self._sent_s = -math.inf
        self._answered = True
        command = [sys.executable, "-I", "-S", supervisor_process.__file__, str(theirs.fileno())]
        # Blocked signals stay blocked across exec, so none is lost or fatal before the supervisor has its handlers.
        with theirs, stop_signals_blocked():
            if os.getpid() != 1:
                self._process = subprocess.Popen(
                    [*command, "0"],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            elif child_pid := os.fork():
                theirs.set_inheritable(True)
                os.execv(sys.executable, [*command, str(child_pid)])
        self._channel.setblocking(False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()
        if self._process:
            try:
                self._process.wait(0.5)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def guard(self, base_fd: int, stop_bytes: bytes, parting_bytes: bytes = b"") -> None:
        """From now on the supervisor writes `stop_bytes` there whenever `beat` is not called in time."""
        self._send(GUARD + stop_bytes, [base_fd])
        self._send(PARTING + parting_bytes)

    def release(self) -> None:
        self._send(GUARD)

    def beat(self, now_s: float) -> bool:
        """Call on every turn of the loop. Returns whether the supervisor is answering."""
        if not self._answered:
            try:
                self._answered = self._channel.recv(1) == HEARTBEAT
            except BlockingIOError:
                return now_s - self._sent_s <= LATE_S
            except ConnectionError:
                pass
            if not self._answered:
                raise HardwareError("The stop supervisor was killed, so the robot has stopped. Start deploy again.")
        if now_s - self._sent_s >= HEARTBEAT_S:
            self._send(HEARTBEAT)
            self._sent_s, self._answered = now_s, False
        return True

    def explaining_a_crash(self) -> contextlib.AbstractContextManager[None]:
        """Around imports. A crash in native code is a signal, which only another process can put into words."""
        return self._noting(EPITAPH, CRASH_WHILE_LOADING.encode() + b"\n")

    def removing_after_a_crash(self, path: Path | None) -> contextlib.AbstractContextManager[None]:
        return self._noting(LITTER, os.fsencode(path or ""))

    @contextlib.contextmanager
    def _noting(self, tag: bytes, body: bytes) -> Iterator[None]:
        self._send(tag + body)
        try:
            yield
        finally:
            self._send(tag)

    def _send(self, message: bytes, fds: Sequence[int] = ()) -> None:
        # A supervisor that is dead or frozen shows in `beat`.
        with contextlib.suppress(ConnectionError, BlockingIOError):
            socket.send_fds(self._channel, [message], fds) if fds else self._channel.send(message)
