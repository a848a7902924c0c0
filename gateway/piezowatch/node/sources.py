"""Where a node's frames come from. A source yields each measurement, and goes on once that is in the queue."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from piezowatch.clock import Clock, believed
from piezowatch.errors import InputError
from piezowatch.node.settings import Folder, NodeSettings, Wiring
from piezowatch.node.thermometer import temperature_c
from piezowatch.protocol.codec import FrameError, decode, encode
from piezowatch.protocol.frame import Frame
from piezowatch.recordings.files import read_frames
from piezowatch.recordings.scope import ScopeOptions

log = logging.getLogger(__name__)

ATTEMPTS = 3
FRESH_NS = 600 * 10**9  # how old a file may be for the thermometer to speak for it

Value = TypeVar("Value")


class Instrument:
    """Measures at the start, and then every `interval_s` by a clock that never steps."""

    def __init__(self, settings: NodeSettings) -> None:
        from piezowatch.node.red_pitaya import measure  # PyVISA is an extra

        assert settings.red_pitaya and settings.drive and settings.drive_v
        self._settings, self._board = settings, settings.red_pitaya
        self._measure = partial(measure, self._board, drive=settings.drive, drive_v=settings.drive_v)
        self.fault: str | None = None

    async def frames(self) -> AsyncIterator[Frame]:
        started, interval_s = time.monotonic(), self._board.interval_s
        while True:
            faults = []
            for wiring in self._board.paths:
                try:
                    frame = await self.shot(wiring)
                except InputError as error:
                    log.error("path %s is not measured: %s", wiring.path, error)
                    faults.append(str(error))
                    frame = self._blank(wiring)
                yield frame
            self.fault = faults[0] if faults else None
            await asyncio.sleep(interval_s - (time.monotonic() - started) % interval_s)

    async def shot(self, wiring: Wiring, attempts: int = ATTEMPTS) -> Frame:
        """Raises `InputError` when every attempt has failed."""
        board = self._board
        while True:
            try:
                frame = await _in_thread(partial(self._measure, wiring), board.timeout_s * (4 + board.shots))
                break
            except (InputError, TimeoutError) as error:
                cause = str(error) or f"Red Pitaya at {board.host}:{board.port}: it hangs"
                if not (attempts := attempts - 1):
                    raise InputError(cause) from None
                log.warning("trying again: %s", cause)
                await asyncio.sleep(board.timeout_s)
        time_ns = _now_ns()
        return _declared(
            frame, self._settings, time_ns, await asyncio.to_thread(temperature_c, self._settings.thermometer)
        )

    def _blank(self, wiring: Wiring) -> Frame:
        """A record of nothing. The gateway raises `sensor_fault` for it, where silence would blame power or radio."""
        nothing = np.zeros(0, np.int16)
        frame = Frame(node="", path=wiring.path, sample_rate_hz=2e6, volts_per_count=1.0, samples=nothing)
        return _declared(frame, self._settings, _now_ns(), None)


class Inbox:
    """A folder that an oscilloscope saves into. A file that has stopped growing moves on to `sent` or `refused`."""

    def __init__(self, settings: NodeSettings, folder: Folder) -> None:
        channels = folder.channels or {"a": 1}
        self._settings, self._folder = settings, folder
        self._options = ScopeOptions(
            channels=tuple(channels.values()),
            paths=tuple(channels),
            drive_channel=folder.drive_channel,
            pretrigger=folder.pretrigger,
            unit=folder.unit,
            time_unit=folder.time_unit,
            sample_rate_hz=folder.sample_rate_hz,
        )
        self.fault: str | None = None

    async def frames(self) -> AsyncIterator[Frame]:
        before: set[tuple[int, int, Path]] = set()
        queued = None  # so that a file which cannot be moved is not sent over and over
        while True:
            try:
                now = await _in_thread(self._listing, None)
                for settled in sorted(now & before):
                    saved_ns, _, file = settled
                    try:
                        for frame in await self._read(file, saved_ns) if settled != queued else ():
                            yield frame
                    except InputError as error:
                        log.error("%s; it is now %s", error, self._move(file, "refused"))
                    else:
                        queued = settled
                        self._move(file, "sent")
                before, self.fault = now, None
            except OSError as error:
                if self.fault != str(error):
                    log.error("the folder cannot be used, and is tried again: %s", error)
                self.fault = str(error)
            await asyncio.sleep(self._folder.settle_s)

    def _listing(self) -> set[tuple[int, int, Path]]:
        files = [file for file in self._folder.path.iterdir() if file.is_file() and not file.name.startswith(".")]
        stats = {file: file.stat() for file in files if Path(file.name.lower()).match(self._folder.pattern.lower())}
        return {(stat.st_mtime_ns, stat.st_size, file) for file, stat in stats.items()}

    async def _read(self, file: Path, saved_ns: int) -> list[Frame]:
        now_ns = time.time_ns()
        fresh = abs(now_ns - saved_ns) < FRESH_NS + 2e9 * self._folder.settle_s
        warmth = await asyncio.to_thread(temperature_c, self._settings.thermometer) if fresh else None
        time_ns = None if fresh and not Clock.synchronised() else believed(saved_ns, now_ns)
        frames = await _in_thread(partial(_sendable, file, self._options), None)
        return [_declared(frame, self._settings, time_ns, warmth) for frame in frames]

    def _move(self, file: Path, subfolder: str) -> Path:
        """Under a name of its own, since an oscilloscope starts its numbering again."""
        (folder := self._folder.path / subfolder).mkdir(exist_ok=True)
        names = chain([file.name], (f"{file.stem}.{number}{file.suffix}" for number in count(2)))
        return file.rename(next(folder / name for name in names if not (folder / name).exists()))


def _sendable(file: Path, options: ScopeOptions) -> list[Frame]:
    """Raises `InputError` for what the gateway would reject."""
    try:
        return [decode(encode(replace(frame, node="unnamed"))) for frame in read_frames(file, options)]
    except FrameError as error:
        raise InputError(f"{file}: {str(error).removeprefix('unnamed: ')}") from None


def _declared(frame: Frame, settings: NodeSettings, time_ns: int | None, warmth_c: float | None) -> Frame:
    """What the frame says of itself stands."""
    known = {"time_ns": time_ns, "temperature_c": warmth_c, "drive": settings.drive, "drive_v": settings.drive_v}
    return replace(frame, node=settings.node, **{key: known[key] for key in known if getattr(frame, key) is None})


def _now_ns() -> int | None:
    """A Pi boots with a stale time. The gateway dates a frame that has none by its arrival."""
    return time.time_ns() if Clock.synchronised() else None


async def _in_thread(work: Callable[[], Value], timeout_s: float | None) -> Value:
    """Unlike `asyncio.to_thread`, it leaves work that hangs behind, and the program can still end."""
    outcome: Future[Value] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wait_for(asyncio.wrap_future(outcome), timeout_s)
