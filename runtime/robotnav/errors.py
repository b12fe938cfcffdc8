"""Failures that are reported as one sentence with the remedy, never as a traceback."""


class RobotnavError(Exception):
    """The message speaks to the person at the robot; `exit_code` is what the command line returns."""

    exit_code = 1


class InputError(RobotnavError):
    """Bad usage, or a file or value that cannot be used."""

    exit_code = 2


class HardwareError(RobotnavError):
    """A device is missing, silent or refuses to work."""

    exit_code = 3
