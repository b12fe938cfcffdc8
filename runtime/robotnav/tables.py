"""Tables as people and spreadsheets save them: any common separator, decimal commas, titles and empty rows."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from robotnav.errors import InputError
from robotnav.settings import read_text

_SEPARATORS = ";\t,| "
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    separator: str

    def __contains__(self, name: str) -> bool:
        """Whether this row has a value in that column."""
        return bool(self.cells.get(name))

    def text(self, name: str) -> str:
        if name not in self:
            raise InputError(f"{self.path}, line {self.line}: {name} is empty. Fill it in or remove the row.")
        return self.cells[name]

    def number(self, name: str) -> float:
        text = self.text(name)
        place = f"{self.path}, line {self.line}: {name} = {text!r}"
        if self.separator == "," and _THOUSANDS.fullmatch(text):
            raise InputError(f"{place} could hold a decimal or a thousands comma. Write it with a decimal point.")
        value = _number(text)
        if value is None:
            raise InputError(f"{place} is not a finite number. Write it like 2.5.")
        return value


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header that names every `required` column, in any order and letter case.

    Other columns are ignored. A table of nothing but the required numbers, in that order, needs no header.
    """
    text = read_text(path)
    try:
        tables = {separator: list(_split(text, separator)) for separator in _SEPARATORS}
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Save it as CSV.") from error
    names = {_column_key(name): name for name in (*required, *optional)}
    for separator, lines in tables.items():
        for index, (_, cells) in enumerate(lines):
            header = [names.get(_column_key(cell), "") for cell in cells]
            if set(required) <= set(header):
                return _rows(path, separator, header, lines[index + 1 :])
    for separator, lines in tables.items():
        # A title is a lone cell that starts with a word; anything else may be a damaged first row.
        while lines and len(lines[0][1]) == 1 and not re.match(r"\W*\d", lines[0][1][0]):
            lines = lines[1:]
        if lines and len(lines[0][1]) == len(required) and all(_number(cell) is not None for cell in lines[0][1]):
            return _rows(path, separator, required, lines)
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}. Add one above the values.")


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Line number and cells of each row that is neither empty nor a comment."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        # A comment has a space after its hash. "#", "#1" and "#DIV/0!" are cells.
        if cells and not separator.join(cells).startswith("# "):
            yield reader.line_num, cells


def _rows(path: Path, separator: str, header: Sequence[str], lines: list[tuple[int, list[str]]]) -> list[Row]:
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Remove one.")
    if not lines:
        raise InputError(f"{path} has a header but no rows. Add the values below it.")
    for line, cells in lines:
        if cells[0].casefold().rstrip(":") in ("total", "sum"):
            raise InputError(f"{path}, line {line} looks like a spreadsheet's total. Remove or rename that row.")
        if len(cells) > len(header):
            raise InputError(
                f"{path}, line {line}: {len(cells)} values for {len(header)} columns. "
                "With decimal commas, separate the columns by semicolons."
            )
    return [Row(path, line, dict(zip(header, cells, strict=False)), separator) for line, cells in lines]


def _column_key(name: str) -> str:
    """`Goal X (m)` and `goal_x` are the same column. Any unit but metres is left in, so it is never misread."""
    return "".join(word for word in re.findall(r"[^\W_]+", name.casefold()) if word != "m")


def _number(text: str) -> float | None:
    plain = text.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    return float(plain) if _NUMBER.fullmatch(plain) and math.isfinite(float(plain)) else None
