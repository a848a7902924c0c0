"""Finding a setting, or a column's label, among the lines above and beside an export's table.

A setting is a name, perhaps with a unit, and then its values: after a colon, in the cells to its right, or below it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from piezowatch.errors import InputError
from piezowatch.recordings.makers import maker_of
from piezowatch.recordings.scope_table import Table, cell_at, cells, is_number
from piezowatch.recordings.units import HERTZ, PREFIX, SAMPLES, SECONDS, VOLTS, Amount, amount

LONGEST_LINE = 2000

_UNIT = rf"{PREFIX}(?:{SECONDS}|{VOLTS}|(?=\w){HERTZ})|{SAMPLES}|%|percent"
_TAG = r"(?:ch|channel)[ _]?(?P<tag>\d+|[a-d]\b)"
_BEFORE_NAME = rf"""(?:^|[,;\t|]|\s\s|(?:(?<=\d)|(?<=hz|/s|[nu]s))\s)["'#%*/\[{{ ]{{0,40}}(?:{_TAG}[ _:.]{{0,3}})?"""
_AFTER_NAME = (
    rf"(?: ?[(\[](?P<bracketed>[^)\]]{{1,20}})[)\]]|(?: in |[ _/])(?P<suffix>{_UNIT}))?"
    r"""(?:["'\]\s]{0,40}(?P<colon>[:=])["' ]{0,40}|["'\] ]{0,40}(?=[,;\t|]|$)| (?= {0,40}[-+.\d]))"""
)
_BETWEEN_VALUES = re.compile(r"[;\t|]|,(?!\d)|(?<!\d),|\s(?=ch\d+:|[a-z]\w*\s*[:=]|[a-z]{4,} \d)", re.IGNORECASE)
_NUMERIC = re.compile(r"\(?[-+−]?[.,]?\d")


class Setting(NamedTuple):
    """`unit` is the one that goes with the name, or follows the values."""

    name: str
    value: str
    unit: str = ""
    tag: str | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.value} {self.unit}".strip()[:100]

    def refusal(self, option: str) -> InputError:
        return InputError(f"its header says {str(self)!r}, which is not understood: give {option}")


class Header:
    """The header as one channel sees it. That of a later segment leaves to the `first` whatever it does not repeat."""

    def __init__(
        self, table: Table, lines: Sequence[str], channels: Sequence[int], column: int, first: "Header | None" = None
    ) -> None:
        self._table, self._channels, self._column, self._first = table, channels, column, first
        self._above = [line[:LONGEST_LINE].rstrip() for line in lines]
        self._lines = self._above if first else [*self._above, *table.beside]
        self.width = len(channels)
        self.decimal_mark = table.decimal_mark
        self.maker = maker_of("\n".join(table.header))

    def labels(self, column: int | None = None) -> list[str]:
        own = labels(self._table, self._above, self._column if column is None else column)
        return own or (self._first.labels(column) if self._first else [])

    def remarks(self) -> list[str]:
        """Phrases of the lines that hold no number and are not the columns' labels."""
        width = len(self._table.columns)
        lines = [line for line in self._lines if not re.search(r"(?<![\w.])[-+]?\d", _unnumbered(line))]
        if lines and self._above[-1:] == lines[-1:] and self._is_aligned(lines[-1]) and width > 1:
            lines.pop()
        own = [phrase for line in lines for phrase in re.split(r"[,;\t]| and |(?<=[)\]]) ", line)]
        own = [phrase for phrase in own if self._is_mine((tagged := re.search(_TAG, phrase, re.I)) and tagged["tag"])]
        return own + (self._first.remarks() if self._first else [])

    def _is_mine(self, tag: str | None) -> bool:
        """Whether what is said of `CH2`, or of no channel in particular, concerns this one."""
        if tag is None:
            return True
        if labelled := re.search(_TAG, " ".join(self.labels()), re.IGNORECASE):
            return tag.lower() == labelled["tag"].lower()
        ordinal = self._channels.index(self._column)
        return self.width == 1 or tag.lower() in (str(ordinal + 1), chr(ord("a") + ordinal))

    def _is_aligned(self, line: str) -> bool:
        row = cells(line, self._table.separator)
        spanned = all(cell_at(row, column) for column in self._channels)
        return spanned and (self._table.separator is not None or len(row) == self._table.columns[-1] + 1)

    def all(self, names: str, words: bool = False) -> list[Setting]:
        """Each value of the first such setting. A space in `names` stands for any that parts words, or none."""
        pattern = re.compile(f"{_BEFORE_NAME}(?P<name>{names.replace(' ', '[ _-]?')}){_AFTER_NAME}", re.IGNORECASE)
        found = [
            setting
            for line, below in zip(self._lines, [*self._lines[1:], ""], strict=False)
            for named in pattern.finditer(line)
            for setting in self._values(named, below, words)
        ]
        own = [setting for setting in found if setting.name.lower() == found[0].name.lower()]
        return own or (self._first.all(names, words) if self._first else [])

    def one(self, names: str, option: str, words: bool = False) -> Setting | None:
        """The value for this channel. `option` is what a refusal tells the user to give."""
        return self.mine(self.all(names, words), option)

    def mine(self, found: Sequence[Setting], option: str) -> Setting | None:
        found = [setting for setting in found if self._is_mine(setting.tag)]
        if len({setting[1:3] for setting in found}) <= 1:
            return found[0] if found else None
        for columns in (self._channels, self._table.columns):
            if len(found) == len(columns):
                return found[columns.index(self._column)]
        raise found[0]._replace(value=", ".join(setting.value for setting in found)).refusal(option)

    def amount(self, setting: Setting, option: str, unit: str = "") -> Amount:
        if (value := amount(setting.value, self.decimal_mark, setting.unit or unit)) is None:
            raise setting.refusal(option)
        return value

    def _values(self, named: re.Match[str], below: str, words: bool) -> Iterator[Setting]:
        line, rest = named.string, named.string[named.end() :]
        separator = rest[0] if rest[:1] in tuple(",;\t|") else self._table.separator
        beside = cells(rest[1:], separator) if separator == rest[:1] else _BETWEEN_VALUES.split(rest)
        row = _filled(beside)
        if not (named["colon"] and row) and not (row and (words or _NUMERIC.match(_untagged(row[0])[0]))):
            under = cells(below, separator)[line.count(separator, 0, named.start("name")) if separator else 0 :]
            if row or len(under) < len(cells(below, separator)):  # names side by side, over their values
                row = under[:1] if _NUMERIC.match(cell_at(under, 0)) else row[:1]
            elif not named["colon"] or named.end() == len(line):
                row = _filled(_BETWEEN_VALUES.split(below)) if _NUMERIC.match(below.strip()) else []
        if separator == "," and len(row) != len(self._channels) and not words:
            row = _with_thousands(row)
        unit, values = named["bracketed"] or named["suffix"] or "", []
        for index, (value, tag) in enumerate(map(_untagged, row)):
            if index and not words and not _NUMERIC.match(value):
                unit = value if re.fullmatch(_UNIT, value, re.IGNORECASE) else unit
                break
            if index and words and len(value) > 6 and not re.fullmatch(_UNIT, value, re.IGNORECASE):
                break
            values.append((value, tag or named["tag"]))
        return (Setting(named["name"], value, unit, tag) for value, tag in values)


def labels(table: Table, lines: Sequence[str], column: int) -> list[str]:
    """The words over a column, nearest first: its name and its unit, on one row or on two."""
    if len(table.columns) == 1 and table.columns[0] == 0:
        return [line for line in lines[:-3:-1] if not re.search(r"[:=,;\t)\]]\W*\d", line)]
    rows = [cells(line, table.separator) for line in lines[:-5:-1]]
    rows = [row for row in rows if sum(bool(cell_at(row, c)) for c in table.columns) >= min(2, len(table.columns))]
    rows = [row for row in rows if not re.search(r"[:=]\W*(?:\d|$)", cell_at(row, 0))][:2]
    if len(rows) == 2 and not _has_only_units(table, rows[0]):
        above = cell_at(rows[1], column)
        is_label = _has_only_units(table, rows[1]) and not re.search("unit", cell_at(rows[1], 0), re.IGNORECASE)
        return [cell_at(rows[0], column), *([above] if is_label else [])]
    return [cell_at(row, column) for row in rows]


def _has_only_units(table: Table, row: Sequence[str]) -> bool:
    over = [cell_at(row, column) for column in table.columns]
    unit = re.compile(rf"[(\[].*[)\]]|\W*(?:{_UNIT}|sequence|\w{{0,2}})", re.IGNORECASE)
    return all(unit.fullmatch(cell) and not is_number(cell) for cell in over)


def _unnumbered(line: str) -> str:
    return re.sub(r"\b(?:ch|channel|col|column)\.? ?\d+", "", line, flags=re.IGNORECASE)


def _filled(row: Sequence[str]) -> list[str]:
    parts = (part.strip("\"'} \t") for cell in row for part in re.split(r" (?=CH\d+:)", cell))
    return [part for part in parts if part]


def _untagged(cell: str) -> tuple[str, str | None]:
    """`CH2:0.5` is a value of channel 2."""
    tagged = re.match(rf"{_TAG} ?: ?|analog:", cell, re.IGNORECASE)
    return (cell[tagged.end() :], tagged["tag"]) if tagged else (cell, None)


def _with_thousands(row: list[str]) -> list[str]:
    """`1,250,000 Hz` in a file of commas, left unquoted."""
    joined = re.match(r"[1-9]\d{0,2}(?:,\d{3})+(?![\d.])[^,]*", ",".join(row))
    return [joined[0], *row[joined[0].count(",") + 1 :]] if joined and len(set(row)) > 1 else row
