"""The `robotnav` command."""

import os
import sys
from typing import Annotated

import typer

from robotnav.cli import compare, deploy, doctor, evaluate, remote, replay, workstation
from robotnav.errors import InputError, RobotnavError

app = typer.Typer(
    help="Train a robot to reach goal points, and drive it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(workstation.commands)
app.add_typer(evaluate.commands)
app.add_typer(compare.commands)
app.add_typer(deploy.commands)
app.add_typer(remote.commands)
app.add_typer(doctor.commands)
app.add_typer(replay.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"robotnav {version('robotnav')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _run() -> None:
    try:
        app()
    except OSError as error:
        if error.filename is None:
            raise
        raise InputError(f"Cannot use {error.filename}: {error.strerror}. Correct that, or choose another.") from error


def _fill_closed_streams() -> None:
    """Or a device or the supervisor's channel would take such a number, and be sent the console's text."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def main() -> None:
    _fill_closed_streams()
    try:
        _run()
    except RobotnavError as error:
        try:
            print(error, file=sys.stderr)
        except OSError:  # the terminal has gone, and a failed flush at exit would replace the exit code
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        sys.exit(error.exit_code)
