"""One run of `robotnav deploy`: the control loop in the main thread, its socket, and the console beside it."""

import contextlib
import socket
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotnav.cli.console import Console
from robotnav.cli.terminal import STDERR, Terminal, write
from robotnav.client import Robot
from robotnav.errors import InputError, RobotnavError
from robotnav.profile import Profile
from robotnav.service.launch import open_robot
from robotnav.service.server import Server
from robotnav.service.signals import Signals
from robotnav.service.supervisor import Supervisor
from robotnav.state_folder import recordings_folder
from robotnav.status import DriveStatus, require_arrival

if TYPE_CHECKING:
    from robotnav.service.loop import ControlLoop

CONSOLE_WAIT_S = 0.5


@dataclass
class Deployment:
    profile: Profile
    goals: Sequence[complex | str]
    """None of them: wait for goals on the socket."""
    timeout_s: float | None
    unattended: bool
    folder: Path
    last_goals: list[complex] = field(default_factory=list)
    """Those of the last drive, as far as it got."""

    def run(
        self,
        supervisor: Supervisor,
        signals: Signals,
        lidar_port: str | None,
        base_port: str | None,
        policy_path: Path | None,
        navigator_options: Mapping[str, Any],
    ) -> None:
        """Returns on arrival at the last of `goals`. Every other end is an error, with its exit code."""
        # Left in reverse: the wheels stop first, and the terminal, which may block, comes last.
        with Terminal() as terminal, contextlib.ExitStack() as console, Server() as server:
            notices = self._listen(server)
            supervisor.remove_after_a_crash(server.path)
            console.callback(supervisor.remove_after_a_crash, None)
            recordings = recordings_folder(self.folder)
            with open_robot(
                self.profile, supervisor, signals, recordings, lidar_port, base_port, policy_path, navigator_options
            ) as loop:
                ours, theirs = socket.socketpair()
                notices.append(f"Recording to {loop.recorder.path}")
                thread = threading.Thread(target=self._attend, args=(theirs, terminal, notices), daemon=True)
                thread.start()
                console.callback(thread.join, CONSOLE_WAIT_S)
                try:
                    drive = self._drive(loop, server, ours, signals, terminal.has_keys and not self.unattended)
                finally:
                    ours.close()
                    if last := loop.orders.drive:
                        self.last_goals = last.goals[: last.index + 1]
        require_arrival(drive)
        write(drive["message"] + "\n")

    def _listen(self, server: Server) -> list[str]:
        try:
            server.listen(self.folder)
        except InputError as error:
            if not self.goals:
                raise
            return [f"`robotnav stop` cannot reach this run. {error}"]
        return []

    def _drive(
        self, loop: "ControlLoop", server: Server, console: socket.socket, signals: Signals, attended: bool
    ) -> DriveStatus:
        from robotnav.service.requests import Requests  # after `open_robot`, which times the heavy imports

        def new_conversation() -> Requests:
            return Requests(loop, self.profile, self.timeout_s, takes_orders=not self.goals)

        own = new_conversation()
        server.attach(console, own)
        if self.goals:
            own.drive = loop.orders.go(loop.clock(), self.goals, timeout_s=self.timeout_s, attended=attended)
        while not (own.drive and own.drive.outcome):
            ready_fds = loop.wait(server.fds())
            signals.check()
            loop.tick()
            server.serve(ready_fds, new_conversation)
        return loop.orders.describe(loop.clock(), own.drive)

    def _attend(self, connection: socket.socket, terminal: Terminal, notices: list[str]) -> None:
        """The console is one more client, so a terminal that blocks never holds up the loop."""
        with contextlib.suppress(RobotnavError), Robot(connection=connection) as robot:
            for notice in notices:
                write(notice + "\n", STDERR)
            console, ended = Console(robot, terminal), None
            while True:
                status = robot.follow(attending=terminal.is_attended()) if self.goals else robot.status()
                if (drive := status["drive"]) and drive["outcome"] and drive != ended and not self.goals:
                    terminal.say(drive["message"])
                ended = drive
                console.show(status)
                console.read_keys()
