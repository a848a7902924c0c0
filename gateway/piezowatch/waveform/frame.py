"""One recorded shot, whether a node sent it or an oscilloscope saved it."""

from typing import Any

import msgspec
from numpy.typing import NDArray


class Frame(msgspec.Struct, frozen=True, kw_only=True, eq=False, gc=False):
    """`samples` are converter counts. An oscilloscope's are volts, with `volts_per_count` 1 and no `adc_bits`."""

    node: str
    path: str = "a"
    boot: int = 0
    seq: int = 0
    time_ns: int | None = None
    sample_rate_hz: float
    volts_per_count: float
    pretrigger_samples: float = 0
    samples: NDArray[Any]
    adc_bits: int | None = 16
    temperature_c: float | None = None
    drive_v: float | None = None
    supply_v: float | None = None
