"""The alarm events that past results would cause, on their own time and with nobody acting on them."""

from collections.abc import Callable, Iterable

from piezowatch.alarms.machine import SECOND_NS, Alarms, PathAlarms, PathKey
from piezowatch.alarms.rules import Rules
from piezowatch.alarms.table import Event
from piezowatch.assessment.result import Result


def replay(results: Iterable[tuple[Result, int | None]], rules_for: Callable[[str, str], Rules]) -> list[Event]:
    """Takes the results of distinct frames, each with its time if known. Events come in order of time.

    Each path keeps its own clock, so a file may hold one path after another. An event with no time to go by has 0.
    """
    alarms = Alarms(rules_for)
    clocks: dict[PathKey, int] = {}
    events: list[Event] = []
    for result, time_ns in results:
        key = result.node, result.path
        if time_ns is not None and time_ns > clocks.setdefault(key, time_ns):
            events += _wait(alarms.expect(*key), clocks[key], time_ns)
            clocks[key] = time_ns
        events += alarms.observe(result, time_ns or clocks.get(key, 0), time_ns)
    end_ns = max(clocks.values(), default=0)
    for key, clock_ns in clocks.items():
        events += _wait(alarms.paths[key], clock_ns, end_ns)
    return sorted(events, key=lambda event: event.time_ns)


def _wait(watched: PathAlarms, from_ns: int, until_ns: int) -> Iterable[Event]:
    """One step through a pause. If it is long enough for `silent`, that is dated when it fell due."""
    pause_s = (until_ns - from_ns) / SECOND_NS
    due_s = max(0.0, watched.silent_after_s - watched.state.quiet_s)
    return watched.tick(from_ns + round(min(pause_s, due_s) * SECOND_NS), pause_s)
