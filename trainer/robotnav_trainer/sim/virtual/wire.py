"""The device's end of a cable."""

import os
import socket
import termios
import tty
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path


class Wire(ABC):
    port: str
    """What the driver opens. It stays the same across a replug."""
    _fd: int | None = None

    @abstractmethod
    def plug(self) -> None: ...

    @abstractmethod
    def unplug(self) -> None: ...

    def host_runs_at(self, baud: int) -> bool:
        return True

    def fds(self) -> list[int]:
        return [] if self._fd is None else [self._fd]

    def receive(self) -> bytes:
        if self._fd is not None:
            with suppress(OSError):
                return os.read(self._fd, 65536)
        return b""

    def send(self, data: bytes) -> None:
        """What the host has no room for is lost, as on a real cable."""
        if self._fd is not None:
            with suppress(OSError):
                os.write(self._fd, data)


class TerminalWire(Wire):
    def __init__(self, path: Path) -> None:
        self.port = str(path)

    def plug(self) -> None:
        if self._fd is None:
            # Holding the host's end open too keeps the terminal alive between two programs.
            self._fd, self._host_fd = os.openpty()
            tty.setraw(self._host_fd)
            os.set_blocking(self._fd, False)
            os.symlink(os.ttyname(self._host_fd), self.port)

    def unplug(self) -> None:
        if self._fd is not None:
            os.unlink(self.port)
            os.close(self._fd)
            os.close(self._host_fd)
            self._fd = None

    def host_runs_at(self, baud: int) -> bool:
        # Every rate without a constant of its own reads as CBAUDEX.
        return self._fd is None or termios.tcgetattr(self._host_fd)[5] == getattr(termios, f"B{baud}", termios.CBAUDEX)


class TcpWire(Wire):
    """One client at a time: a new one replaces the last."""

    def __init__(self) -> None:
        self._number = 0
        self._server: socket.socket | None = None

    def plug(self) -> None:
        if self._server is None:
            self._server = socket.create_server(("127.0.0.1", self._number))
            self._server.setblocking(False)
            self._number = self._server.getsockname()[1]
            self.port = f"socket://127.0.0.1:{self._number}"

    def unplug(self) -> None:
        self._hang_up()
        if self._server is not None:
            self._server.close()
            self._server = None

    def fds(self) -> list[int]:
        return [self._server.fileno(), *super().fds()] if self._server else []

    def receive(self) -> bytes:
        if self._server is not None:
            with suppress(OSError):
                client, _ = self._server.accept()
                client.setblocking(False)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._hang_up()
                self._fd = client.detach()
        if self._fd is not None:
            try:
                if data := os.read(self._fd, 65536):
                    return data
            except BlockingIOError:
                return b""
            except OSError:
                pass
            self._hang_up()
        return b""

    def _hang_up(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None
