"""Goals and areas as people type them. A point is a complex number, as everywhere; a name is a string."""

import cmath
import os
import re
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from pathlib import Path

from robotnav.errors import InputError

HOME = "home"
MAX_DISTANCE_M = 500.0
MAX_CORNERS = 1000
_AREA_COLUMNS = ("area", "zone", "polygon")
_NAME = re.compile(r"[^\W\d][\w-]{0,39}")


def parse_numbers(text: str, form: str) -> list[float]:
    """As many finite numbers as `form`, such as "X,Y", has parts. Between semicolons, commas are decimal."""
    plain = text.strip().strip("()[]").replace("\N{MINUS SIGN}", "-").strip()
    parts = plain.replace(",", ".").split(";") if ";" in plain else plain.split("," if "," in plain else None)
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split(",")) or not all(map(cmath.isfinite, numbers)):
        remedy = "Give finite numbers in metres, with decimal points, and quote them if there is a space between."
        raise InputError(f"'{text}' is not of the form {form}. {remedy}")
    return numbers


def within_reach(point: complex) -> complex:
    if not (cmath.isfinite(point) and max(abs(point.real), abs(point.imag)) < 1e9 and abs(point) <= MAX_DISTANCE_M):
        raise InputError(
            f"{point.real:g},{point.imag:g} is not within {MAX_DISTANCE_M:.0f} m of the start. Give it in metres."
        )
    return point


def check_timeout(timeout_s: float | None) -> float | None:
    if timeout_s is not None and not 0 < timeout_s < 1e6:
        raise InputError(f"A time limit of {timeout_s:g} s is not possible. Give a positive number of seconds.")
    return timeout_s


def parse_name(text: str) -> str:
    name = text.strip().casefold()
    if not _NAME.fullmatch(name):
        raise InputError(f"'{text}' cannot name a mark. Use one word that starts with a letter.")
    return name


def parse_goals(words: Sequence[str]) -> list[complex | str]:
    """Each word is a point, `home`, a mark's name or a waypoint file."""
    goals: list[complex | str] = []
    for word in _rejoined(words):
        if word.startswith("--"):
            raise InputError(f"No such option: {word}. See --help.")
        if word.casefold() == HOME or (_NAME.fullmatch(word) and not os.path.isfile(word)):
            goals.append(parse_name(word))
        else:
            goals += _points(word)
    return goals


def names_that_are_files(words: Iterable[str]) -> set[str]:
    return {word.casefold() for word in words if _NAME.fullmatch(word) and os.path.isfile(word)}


def parse_area(text: str) -> tuple[tuple[float, float], ...]:
    """A polygon from a file or from "X,Y X,Y ...". Two points are opposite corners of a rectangle."""
    words = [text] if _is_a_file_name(text) else _rejoined(text.split())
    corners = [point for word in words for point in _points(word, _AREA_COLUMNS)]
    if len(corners) > MAX_CORNERS:
        raise InputError(f"'{text}' has {len(corners)} corners. Give at most {MAX_CORNERS}.")
    if len(corners) == 2:
        first, last = corners
        corners = [first, complex(last.real, first.imag), last, complex(first.real, last.imag)]
    if not any(_turn(corners[0], b, c) for b, c in pairwise(corners[1:])):
        raise InputError(f"'{text}' encloses no area. Give two opposite corners, as in \"2,1 3,2\", or a polygon.")
    if _edges_cross(corners):
        raise InputError(f"The edges of '{text}' cross. List the corners in their order round the area.")
    return tuple((corner.real, corner.imag) for corner in corners)


def as_text(point: complex) -> str:
    return f"{round(point.real, 2) + 0:g},{round(point.imag, 2) + 0:g}"


def _turn(a: complex, b: complex, c: complex) -> float:
    """Positive if the way from `a` through `b` to `c` bends left."""
    return ((b - a).conjugate() * (c - b)).imag


def _edges_cross(corners: list[complex]) -> bool:
    pairs = combinations(pairwise([*corners, corners[0]]), 2)
    return any(_turn(a, b, c) * _turn(a, b, d) < 0 > _turn(c, d, a) * _turn(c, d, b) for (a, b), (c, d) in pairs)


def _points(word: str, uniform: Sequence[str] = ()) -> list[complex]:
    """A file may have only one value in each of the `uniform` columns."""
    if not _is_a_file_name(word):
        return [within_reach(complex(*parse_numbers(word, "X,Y")))]
    from robotnav.tables import read_table  # here, as it is slow to load

    rows = read_table(Path(word), ["x", "y"], uniform)
    for name in uniform:
        if len({row.text(name) for row in rows if name in row}) > 1:
            raise InputError(f"{word} has more than one {name}. Give each its own file and --keep-out.")
    points = [complex(row.number("x"), row.number("y")) for row in rows]
    for row, point in zip(rows, points, strict=True):
        try:
            within_reach(point)
        except InputError as error:
            raise row.error(str(error)) from error
    return points


def _is_a_file_name(word: str) -> bool:
    return bool(re.search(r"/|\.[a-z]{2,4}$", word, re.IGNORECASE)) or os.path.isfile(word)


def _rejoined(words: Sequence[str]) -> list[str]:
    """The shell splits an unquoted `3, 1` in two."""
    joined: list[str] = []
    for word in map(str.strip, words):
        half_a_point = bool(joined) and len(re.findall(r"[,;]", joined[-1].rstrip(",;"))) == 0
        if half_a_point and (joined[-1].endswith((",", ";")) or word.startswith((",", ";"))):
            joined[-1] += word
        else:
            joined.append(word)
    return [word.removesuffix(",") if word.count(",") == 2 else word for word in joined]  # as in a list: 3,1, 4,2
