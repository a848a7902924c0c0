"""A Red Pitaya STEMlab 125-14 as pulser and recorder, by SCPI.

The pulse is one cycle of an arbitrary waveform, whose start triggers the record. The board samples eight times as fast
as a frame needs: its trigger falls anywhere within a sample, and at the frame's own rate that would blur the arrival.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piezowatch.errors import InputError
from piezowatch.node.settings import RedPitaya, Wiring
from piezowatch.protocol.frame import Drive, Frame

try:
    import pyvisa
except ImportError:
    raise InputError("a Red Pitaya needs PyVISA: pip install 'piezowatch[node]'") from None

CLOCK_HZ = 125e6
BUFFER = 16_384
DECIMATION = 8
TRIGGER_AT = 1024  # in the buffer
KEPT = slice(TRIGGER_AT - 512, TRIGGER_AT + 12_288)
MERGED = 8
RANGES_V = {"LV": 1.0, "HV": 20.0}
CLIPS_AT = 0.95  # of the range: calibration moves a board's own limit by a few per cent
RAIL = 32_767
REST_S = 0.02  # fills the buffer before the trigger, and lets the last shot ring out


class InstrumentError(InputError):
    """The board did not answer, or not as it should."""


def measure(board: RedPitaya, wiring: Wiring, drive: Drive, drive_v: float) -> Frame:
    """A frame without its names and numbers. The board is set up afresh, since it may have been restarted."""
    with _connected(board) as link:
        name = link.query("SYSTem:BRD:Name?")
        if "125-14" not in name:
            raise ValueError(f"it calls itself {name!r:.60}, and only a STEMlab 125-14 is supported")
        _set_up(link, board, wiring, drive, drive_v / board.amplifier_gain)
        try:
            link.write(f"OUTPUT{wiring.output}:STATE ON")
            shots = np.array([_shot(link, wiring, board.timeout_s) for _ in range(board.shots)])
        finally:
            link.write(f"OUTPUT{wiring.output}:STATE OFF")
        _check(link)
    range_v = RANGES_V[board.jumpers]
    return Frame(
        node="",
        path=wiring.path,
        sample_rate_hz=CLOCK_HZ / DECIMATION / MERGED,
        pretrigger_samples=(TRIGGER_AT - KEPT.start - (MERGED - 1) / 2) / MERGED,
        volts_per_count=range_v / RAIL / board.preamplifier_gain,
        samples=averaged(shots[:, KEPT] / range_v),
    )


def averaged(shots: NDArray[np.float64]) -> NDArray[np.int16]:
    """From shares of the range to counts. A shot that a passing wheel has spoilt is left out.

    Averaging would round off a clipped peak, so what clipped in any shot is put at the rail, for the gateway to see.
    """
    off = np.linalg.norm(shots - np.median(shots, axis=0), axis=1)
    kept = shots[off <= 2 * np.median(off)].reshape(-1, shots.shape[1] // MERGED, MERGED)
    mean = kept.mean(axis=(0, 2))
    clipped = np.abs(kept).max(axis=(0, 2)) >= CLIPS_AT
    return np.asarray(np.rint(RAIL * np.where(clipped, np.copysign(1, mean), mean)), np.int16)


@contextmanager
def _connected(board: RedPitaya) -> Iterator[Any]:
    address, timeout_ms = f"TCPIP::{board.host}::{board.port}::SOCKET", round(board.timeout_s * 1000)
    lines: dict[str, Any] = {"read_termination": "\r\n", "write_termination": "\r\n"}
    try:
        manager = pyvisa.ResourceManager("@py")
        with closing(manager.open_resource(address, open_timeout=timeout_ms, timeout=timeout_ms, **lines)) as link:
            yield link
    except Exception as error:  # PyVISA-py raises a bare Exception when it cannot connect
        cause = f"no answer within {board.timeout_s:g} s" if "timeout" in str(error).lower() else error
        raise InstrumentError(f"Red Pitaya at {board.host}:{board.port}: {cause}") from None


def _set_up(link: Any, board: RedPitaya, wiring: Wiring, drive: Drive, output_v: float) -> None:
    # The table ends in zeros, so that the output comes to rest at 0 V whatever the pulse.
    table_hz = int(0.8 / drive.duration_s)
    shares = np.arange(BUFFER) / BUFFER / table_hz / drive.duration_s
    table = np.where(shares < 1, drive.wave(shares), 0.0)
    source = f"SOUR{wiring.output}"
    for command in (
        "*CLS",
        "GEN:RST",
        "ACQ:RST",
        f"{source}:FUNC ARBITRARY",
        f"{source}:TRAC:DATA:DATA {','.join(f'{value:.5f}' for value in table)}",
        f"{source}:FREQ:FIX {table_hz}",
        f"{source}:VOLT {output_v:.5f}",
        f"{source}:BURS:STAT BURST",
        f"{source}:BURS:NCYC 1",
        f"{source}:BURS:NOR 1",
        f"{source}:BURS:LASTValue 0",
        f"{source}:INITValue 0",
        f"ACQ:DEC:Factor {DECIMATION}",
        "ACQ:AVG ON",
        f"ACQ:SOUR{wiring.input}:GAIN {board.jumpers}",
        f"ACQ:TRig:DLY {BUFFER // 2 - TRIGGER_AT}",
        "ACQ:DATA:Units VOLTS",
        "ACQ:DATA:FORMAT ASCII",
    ):
        link.write(command)
    _check(link)  # before the output is on: a refused setting could leave it running without a pause


def _check(link: Any) -> None:
    answer = link.query("SYSTem:ERRor?")
    if answer.split(",")[0].strip() != "0":
        raise ValueError(f"it refused a command ({answer!r:.200}); its system has to be 2.00-30 or later")


def _shot(link: Any, wiring: Wiring, timeout_s: float) -> NDArray[np.float64]:
    link.write("ACQ:START")
    link.query("*OPC?")  # the rest counts from when the board has started, not from when it was asked to
    time.sleep(REST_S)
    link.write("ACQ:TRig AWG_PE")
    link.write(f"SOUR{wiring.output}:TRig:INT")
    deadline = time.monotonic() + timeout_s
    while link.query("ACQ:TRig:STAT?") != "TD" or link.query("ACQ:TRig:FILL?") != "1":
        if time.monotonic() > deadline:
            raise ValueError("the pulse did not trigger a record")
        time.sleep(0.005)
    volts = np.array(link.query(f"ACQ:SOUR{wiring.input}:DATA?").strip("{}").split(","), float)
    if volts.size != BUFFER or not np.isfinite(volts).all():
        raise ValueError(f"its record is not {BUFFER:,} numbers")
    return volts
