"""The process that stops the wheels when the control process dies or hangs.

It runs as a script under `python -I -S` and imports nothing but the standard library, to stay small and dependable.
Each message on its channel is one tag byte and a body.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import time

HEARTBEAT = b"."
GUARD = b"G"
"""Body: the stop bytes, with the base's descriptor attached. Without a descriptor: let go of the base."""
PARTING = b"P"
"""Body: what to write to the base after the stop, should the control process die."""
EPITAPH = b"E"
"""Body: what to print should the control process die now."""
LITTER = b"L"
"""Body: a file to remove should the control process die."""

PATIENCE_S = 0.25
REPEAT_S = 0.1
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def supervise(channel: socket.socket) -> None:
    """Returns, with the wheels stopped, when the other end of `channel` closes."""
    base_fd: int | None = None
    notes = {GUARD: b"", PARTING: b"", EPITAPH: b"", LITTER: b""}
    while True:
        wait_s = PATIENCE_S
        while not select.select([channel], [], [], None if base_fd is None else wait_s)[0]:
            _write(base_fd, notes[GUARD])
            wait_s = REPEAT_S
        try:
            message, fds, _, _ = socket.recv_fds(channel, 8192, 1)
            if message == HEARTBEAT:
                channel.send(HEARTBEAT)
                continue
        except OSError:
            break
        if not message:
            break
        notes[message[:1]] = message[1:]
        if message[:1] == GUARD:
            if base_fd is not None:
                os.close(base_fd)
            base_fd = fds[0] if fds else None
    _write(base_fd, notes[GUARD])
    with contextlib.suppress(OSError):
        os.unlink(notes[LITTER])
    if base_fd is not None:
        time.sleep(REPEAT_S)
        _write(base_fd, notes[GUARD])  # again, as these protocols acknowledge nothing
        time.sleep(REPEAT_S / 2)
        _write(base_fd, notes[PARTING])
    _write(sys.stderr.fileno(), notes[EPITAPH])


def _write(fd: int | None, data: bytes) -> None:
    if fd is not None and data:
        with contextlib.suppress(OSError):
            os.write(fd, data)


def main(channel_fd: int, child_pid: int) -> int:
    """With a `child_pid` this is process 1 of a container, and the control process is its child."""

    def forward(number: int, _frame: object) -> None:
        # systemd signals every process at once. This one has to outlive the control process, so it never just dies.
        if child_pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child_pid, number)

    for number in STOP_SIGNALS:
        signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    supervise(socket.socket(fileno=channel_fd))
    if not child_pid:
        return 0
    code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
