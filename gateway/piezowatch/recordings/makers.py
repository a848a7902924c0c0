"""What some instruments leave unsaid, a row each. Everything else about their files is read like any other's."""

import re
from typing import NamedTuple


class Maker(NamedTuple):
    """`sign` is a pattern that its headers hold. `middle` and `span` are the names of settings in them."""

    sign: str
    unit: str | None = None  # of the values, in place of whatever the header seems to say
    scaled: bool = False  # the header's volts per count have been applied already
    counts_per_division: int | None = None  # where the file has no times, its values are counts
    middle: str | None = None  # the time of the record's middle
    span: str | None = None  # the times of the record's start and end
    values_range: str | None = None  # a setting whose unit is that of the values


MAKERS = {
    "GW Instek": Maker(r"^\W*memory length.*^\W*waveform data", counts_per_division=25, middle="horizontal position"),
    "Hantek DSO5000": Maker(r"#voltbase=\d+\(uv\)", unit="mV"),
    "Hantek DSO5000, other firmware": Maker(r"#voltbase=", unit="not stated by this Hantek"),
    "Owon": Maker(r"voltage per adc value", scaled=True),
    "digitisers that give an axis": Maker(r"\[x axis range\]", span="x axis range", values_range="data range"),
}


def maker_of(header: str) -> Maker:
    """The first row that fits, or one with no quirks."""
    return next((maker for maker in MAKERS.values() if re.search(maker.sign, header, re.I | re.M | re.S)), Maker(""))
