"""Finding the table of numbers in an instrument's text export, whatever stands above, beside or below it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from piezowatch.errors import InputError

HEAD_LINES = 2000  # the header, and enough of the table to tell its form
MAX_LINE = 16_384
BLOCK = 65_536  # characters; with a line added, still under the csv module's limit for a cell
MAX_COLUMNS = 128
LEAST_ROWS = 8

_BLANK = ' \t\r\n,;|"\0\x1a\xa0'
_WORDS = re.compile(r'"[^"]*"|[(\[]\S*|\S+(?: \w{1,2}(?= [(\[]))?(?: [(\[]\S+)?')  # "Channel A (V)" is one cell
_SPELLINGS = str.maketrans({",": ".", "−": "-", "–": "-", "∞": "inf", "'": None, '"': None, "\xa0": None})


def number(cell: str) -> float:
    """A cell's value, with a decimal point or comma. NaN if it has none."""
    try:
        return float(cell)
    except ValueError:
        try:
            return float(cell.translate(_SPELLINGS))
        except ValueError:
            return math.nan


class Table:
    """`header` holds the rows above the numbers, and `head` the first rows of numbers, with any cells beside them."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        top = list(islice(iter(self._line, ""), HEAD_LINES))
        self._lines_read = len(top)
        filled = [line for line in top if line.strip(_BLANK)]
        probe = filled[len(filled) // 2 :][-200:]
        self._separator = _separator(probe)
        rows = list(_split(top, self._separator, 1))
        sample = rows[len(rows) - len(probe) :]
        counts = Counter(i for _, row in sample for i, cell in enumerate(row) if _is_number(cell))
        self.columns = sorted(column for column, count in counts.items() if count > len(sample) / 2)
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"it has over {MAX_COLUMNS} columns: expected a sample a line")
        first = self._first_row([row for _, row in rows])
        self._head = rows[first:]
        self.header = [row for _, row in rows[:first]]
        self.head = [row for _, row in self._head]

    def _first_row(self, rows: list[list[str]]) -> int:
        """Where the first run of numbers in the table's first column starts."""
        run = 0
        for index, row in enumerate(rows if self.columns else ()):
            run = run + 1 if _is_number(cell_at(row, self.columns[0])) else 0
            if run == LEAST_ROWS:
                return index + 1 - run
        raise InputError(f"found no table of numbers with {LEAST_ROWS} rows or more: is it a text export in UTF-8?")

    def preview(self, column: int) -> NDArray[np.float64]:
        values = (number(cell_at(row, column)) for row in self.head)
        return np.array([value for value in values if abs(value) < 1e30])

    def read(self, columns: Sequence[int]) -> tuple[NDArray[np.float64], NDArray[np.int64], int]:
        """The columns side by side, each row's line, and how many rows were left out at the top. Call it once.

        Rows without these numbers may open and close the table, as a footer does, but not interrupt it.
        """
        table, lines = map(np.concatenate, zip(_parse(self._head, columns), *self._blocks(columns), strict=True))
        whole = np.flatnonzero(~np.isnan(table).any(axis=1))
        if whole.size < LEAST_ROWS:
            raise InputError(f"the channel has fewer than {LEAST_ROWS} values")
        if (gaps := np.flatnonzero(np.diff(whole) > 1)).size:
            raise InputError(f"line {lines[whole[gaps[0]] + 1]}: a number is missing in the middle of the table")
        kept = slice(whole[0], whole[-1] + 1)
        return table[kept], lines[kept], int(whole[0])

    def _blocks(self, columns: Sequence[int]) -> Iterator[tuple[NDArray[np.float64], NDArray[np.int64]]]:
        """What follows the head. NumPy reads a block of plain numbers five times as fast as `_parse`."""
        while text := self._file.read(BLOCK):
            text += self._line()
            lines = (text if self._separator == "," else text.replace(",", ".")).removesuffix("\n").split("\n")
            first = self._lines_read + 1
            self._lines_read += len(lines)
            plain = None
            if text.strip() and '"' not in text:
                with suppress(ValueError):
                    plain = np.loadtxt(lines, delimiter=self._separator, usecols=columns, comments=None, ndmin=2)
            if plain is not None and len(plain) == len(lines):
                yield plain, first + np.arange(len(lines))
            else:
                yield _parse(list(_split(lines, self._separator, first)), columns)

    def _line(self) -> str:
        if len(line := self._file.readline(MAX_LINE)) == MAX_LINE:
            raise InputError(f"a line has over {MAX_LINE:,} characters: expected a text export, a sample a line")
        return line


def _parse(rows: list[tuple[int, list[str]]], columns: Sequence[int]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    values = [number(cell_at(row, column)) for _, row in rows for column in columns]
    return np.reshape(values, (-1, len(columns))), np.array([line for line, _ in rows], np.int64)


def cell_at(row: Sequence[str], column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def _is_number(cell: str) -> bool:
    return not math.isnan(number(cell))


def _separator(probe: list[str]) -> str | None:
    """What parts the cells of most of these lines. None is white space."""

    def most(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in probe) > len(probe) / 2

    for separator in ";|":
        if most(re.escape(separator)):
            return separator
    if most(r"[^,\s] *\t") or most(r"^\t[^,]*$"):
        return "\t"
    if most(r"\d +[-+−]?\d") or not most(","):
        return None
    if all(re.fullmatch(r"[-+−]?\d+(,\d+)?([eE][-+]?\d+)?", line.strip()) for line in probe):
        return _lone_comma([line.strip() for line in probe])
    return ","


def _lone_comma(probe: list[str]) -> str | None:
    """`12,5` is one value with a decimal comma, or an index or time and a count."""
    wholes = [number(line.partition(",")[0]) for line in probe]
    if wholes == sorted(set(wholes)):
        return ","
    if any(re.search(r",0\d|^[-−]0,|[eE]|^[^,]*$", line) for line in probe) or not any(wholes):
        return None
    raise InputError(f"{probe[0]!r:.40} could be one value or two: save it with decimal points or a time column")


def _split(lines: Iterable[str], separator: str | None, first: int) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows, without the empty ones. Each line stands alone, so a stray quote cannot swallow the next."""
    for index, line in enumerate(lines, first):
        if not line.strip(_BLANK):
            continue
        if separator is None:
            yield index, _WORDS.findall(line.lstrip("#% "))
        elif '"' in line:
            yield index, next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield index, line.split(separator)
