"""What an export's header says of its units and its time base, in the words that instruments use."""

import math
import re
from collections.abc import Sequence

from piezowatch.recordings.scope_table import Table, cell_at, number

# A Latin-1 µ reaches us as the replacement character.
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "\ufffd": 1e-6, "n": 1e-9, "p": 1e-12}
_CYRILLIC = str.maketrans("мкнсв", "mknsv")
_PREFIX = r"(milli|mi[ck]ro|mk|nano|pico|kilo|[kmuµμ\ufffdnp]?)"
SECONDS = r"(?:s|secs?|sek|second[eoi]?s?|sekunden?|segundos?)"
VOLTS = r"(?:v|volts?)"
TIME_NAME = re.compile(r"\W*(t|time|zeit|temps|tiempo|tempo|tijd|tid|czas|время|时间|時間)(?![^\W_])", re.IGNORECASE)

_INTERVAL = (
    r"sampl(e|ing) ?(interval|period)|time ?(interval|step)|x? ?increment|[xt] ?inc|delta ?[xt]|dt"
    r"|hresolution|signalresolution|abtastintervall"
)
_RATE = r"sampl(e|ing) ?(rate|frequency)|abtast(rate|frequenz)|fs"
_START = (r"[xt]0|x ?org|x ?origin|x ?start|x ?zero|hoffset", r"start")
_QUANTITY = re.compile(r"(?:ch\d:)?\s*([-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*([^\d\s:.,/-][^\d:]*)?", re.IGNORECASE)


def unit_in(label: str, base: str) -> float | None:
    """The size of the unit in a label such as `(ms)`, `time_us`, `C1 in V` or `Second`. `50 mV` is no label."""
    found = re.search(rf"(?:^|[\s(\[/_,\"]){_PREFIX}{base}(?:$|[\s)\]\"])", label.lower().translate(_CYRILLIC))
    if not found or re.match(r"[-+.\d]+\s*\w+$", label):
        return None
    prefix = found[1]
    return 1e-6 if prefix in ("micro", "mikro", "mk") else _PREFIXES[prefix[:1]]


def labels(table: Table, column: int) -> list[str]:
    """The words over a column, nearest first. A title, which does not span the table, is not among them."""
    spanning = [row for row in table.header[-4:] if sum(bool(cell_at(row, c)) for c in table.columns) > 1]
    rows = spanning if len(table.columns) > 1 else table.header[-2:]
    return [cell_at(row, column) for row in reversed(rows)]


class Header:
    """Settings are `name: value` in a cell, or a name with its value to the right or below."""

    def __init__(self, table: Table) -> None:
        self._table = table
        beside = [[cell for i, cell in enumerate(row) if i not in table.columns] for row in table.head[:50]]
        rows = [*table.header, *beside]
        self._settings: list[tuple[str, Sequence[str]]] = []
        for row, below in zip(rows, [*rows[1:], []], strict=True):
            for i in range(min(len(row), 64)):
                name, *inline = re.split("[:=]", cell_at(row, i)[:200], maxsplit=1)
                right = f"{cell_at(row, i + 1)} {cell_at(row, i + 2)}"
                values = [*inline, right, cell_at(row, i + 1), cell_at(below, i)]
                self._settings.append((name.strip('#%" ').lower().replace("_", " "), [v.strip()[:80] for v in values]))

    def seconds_per_unit(self, column: int) -> float | None:
        return self._unit(column, SECONDS, r"(horizontal|[hx]|time) ?units?")

    def volts_per_unit(self, column: int) -> float:
        return self._unit(column, VOLTS, r"(vertical|[vy]) ?units?") or 1.0

    def interval(self) -> float | None:
        """Seconds between samples."""
        if interval := self._quantity(_INTERVAL, SECONDS):
            return interval
        rate = self._quantity(_RATE, r"(?:hz|sa?/s|sps|samples/s)")
        return 1 / rate if rate else None

    def start(self) -> float | None:
        """The time of sample number zero, in seconds."""
        return next((start for name in _START if (start := self._quantity(name, SECONDS)) is not None), None)

    def _unit(self, column: int, base: str, setting: str) -> float | None:
        stated = [value for name, values in self._settings if re.fullmatch(setting, name) for value in values[:-1]]
        return next(filter(None, (unit_in(label, base) for label in [*labels(self._table, column), *stated])), None)

    def _quantity(self, names: str, base: str) -> float | None:
        for name, values in self._settings:
            if not (named := re.fullmatch(rf"(?:{names})\s*(?:[(\[]?(?P<unit>\S*{base})[)\]]?)?", name)):
                continue
            for found in filter(None, map(_QUANTITY.fullmatch, values)):
                unit = re.fullmatch(rf"(.?){base}", (found[2] or named["unit"] or "").strip("([]) "), re.IGNORECASE)
                if found[2] and not unit:
                    continue
                prefix = unit[1].lower() if unit else ""
                sizes = _PREFIXES if base == SECONDS else {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
                if math.isfinite(value := number(found[1]) * sizes.get(prefix, math.nan)):
                    return value
        return None
