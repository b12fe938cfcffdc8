"""Tables as people and spreadsheets save them: any common separator, decimal commas, titles and empty rows."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from robotnav.errors import InputError
from robotnav.files import read_text

_SEPARATORS = ";\t,| "
_OUR_UNITS = ("m", "meters", "metres", "rad", "radians")
_OTHER_UNITS = "mm|cm|ft|px|feet|inches|pixels|(?:centi|milli)met(?:er|re)s"
_FOREIGN_UNIT = re.compile(rf"(?<!\d)[_(\[ ]({_OTHER_UNITS})\b|[_(\[]in\b", re.IGNORECASE)
_UNIT_WORD = re.compile(rf"(in|deg|{_OTHER_UNITS}|{'|'.join(_OUR_UNITS)})\W*", re.IGNORECASE)
_COMMENT = re.compile(r'\s*"?# ')
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
Table = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    separator: str

    def __contains__(self, name: str) -> bool:
        """Whether this row has a value in that column."""
        return bool(self.cells.get(name))

    def error(self, complaint: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {complaint}")

    def text(self, name: str) -> str:
        if name not in self:
            raise self.error(f"{name} is empty. Fill it in or remove the row.")
        return self.cells[name]

    def number(self, name: str) -> float:
        text = self.text(name)
        place = f"{name} = {text!r}"
        if self.separator == "," and _THOUSANDS.fullmatch(text):
            raise self.error(f"{place} could hold a decimal or a thousands comma. Write it with a decimal point.")
        value = _number(text)
        if value is None:
            raise self.error(f"{place} is not a finite number. Write it like 2.5.")
        return value


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header that names every `required` column, in any order and letter case.

    Other columns are ignored. A table of nothing but the required numbers, in that order, needs no header.
    A comment has a space after its hash: `#1` and `#DIV/0!` are cells.
    """
    lines = read_text(path).split("\n")
    comments = {number for number, line in enumerate(lines, 1) if _COMMENT.match(line)}
    text = "\n".join("" if number in comments else line for number, line in enumerate(lines, 1))
    try:
        tables = {separator: list(_split(text, separator)) for separator in _SEPARATORS}
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Save it as CSV.") from error
    names = {_column_key(name): name for name in (*required, *optional)}
    for separator, table in tables.items():
        for index, (_, cells) in enumerate(table):
            header = _header(cells, separator, names, width=len(table[-1][1]))
            if set(required) <= set(header):
                return _rows(path, text, separator, header, table[index + 1 :])
    for separator, table in tables.items():
        # A title is a lone cell that starts with a word; anything else may be a damaged first row.
        while table and len(table[0][1]) == 1 and not re.match(r"\W*\d", table[0][1][0]):
            table = table[1:]
        if not table or any(_number(cell) is None for cell in table[0][1]):
            continue
        if header := _implied_header(lines[: table[0][0] - 1], len(table[0][1]), required, names):
            return _rows(path, text, separator, header, table)
    first = next((line.strip() for line in lines if line.strip()), "")
    found = f"it begins with {first[:80]!r}" if first else "it is empty"
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}, in metres: {found}.")


def _split(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Line number and cells of each row that is not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _header(cells: list[str], separator: str, names: dict[str, str], width: int) -> list[str]:
    """The wanted name of each column, or "". Between spaces, a unit belongs to the word before it."""
    columns: list[str] = []
    for cell in cells:
        is_a_unit = cell.startswith(("(", "[")) or (len(cells) > width and _UNIT_WORD.fullmatch(cell))
        if separator == " " and columns and is_a_unit:
            columns[-1] += f" {cell}"
        else:
            columns.append(cell)
    return [names.get(_column_key(column), "") for column in columns]


def _implied_header(above: list[str], width: int, required: Sequence[str], names: dict[str, str]) -> list[str]:
    """For rows of numbers: the header in a comment, where NumPy puts it, or else `required`. Empty if in doubt."""
    for line, separator in product(reversed(above), _SEPARATORS):
        header = _header(list(filter(None, line.lstrip("# ").split(separator))), separator, names, width)
        if set(required) <= set(header) and (len(header) == width or all(header[: len(required)])):
            return header
    remarks = " ".join(above)
    mentioned = [word for word in dict.fromkeys(re.findall(r"[^\W_]+", remarks.casefold())) if word in required]
    in_order = mentioned == sorted(mentioned, key=required.index)
    return list(required) if width == len(required) and in_order and not _FOREIGN_UNIT.search(remarks) else []


def _rows(path: Path, text: str, separator: str, header: Sequence[str], table: Table) -> list[Row]:
    try:
        list(_split(re.sub(r'" +(?=[,;\t|]|$)', '"', text, flags=re.MULTILINE), separator, strict=True))
    except csv.Error as error:
        raise InputError(f'{path} has a quote (") that is not closed. Close or remove it.') from error
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Remove one.")
    if not table:
        raise InputError(f"{path} has a header but no rows. Add the values below it.")
    widest, wanted = max(len(cells) for _, cells in table), sum(map(bool, header))
    if separator == " " and widest < len(header) and not all(header[:wanted]):
        raise InputError(f"{path} has {len(header)} words in its header for {widest} columns. Save it as CSV.")
    rows = [Row(path, line, dict(zip(header, cells, strict=False)), separator) for line, cells in table]
    for row, (_, cells) in zip(rows, table, strict=True):
        if cells[0].casefold().rstrip(":") in ("total", "sum", "average", "mean"):
            raise row.error("this looks like a spreadsheet's total. Remove or rename that row.")
        if re.match(r"#[^\W\d]", cells[0]) and not header[0]:
            raise row.error("is this a comment? Put a space after the # to skip the row, or remove the #.")
        if len(cells) > len(header):
            remedy = "With decimal commas, separate the columns by semicolons."
            raise row.error(f"{len(cells)} values for {len(header)} columns. {remedy}")
    return rows


def _column_key(name: str) -> str:
    """`Goal X (m)` and `goal_x` are the same column. Any other unit is left in, so it is never misread."""
    return "".join(word for word in re.findall(r"[^\W_]+", name.casefold()) if word not in _OUR_UNITS)


def _number(text: str) -> float | None:
    plain = text.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    return float(plain) if _NUMBER.fullmatch(plain) and math.isfinite(float(plain)) else None
