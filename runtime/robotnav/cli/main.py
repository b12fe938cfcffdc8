"""The `robotnav` command."""

import sys

import typer

from robotnav.cli import workstation
from robotnav.errors import RobotnavError

app = typer.Typer(
    help="Train a robot to reach goal points, and drive it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(workstation.commands)


def main() -> None:
    try:
        app()
    except RobotnavError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
