"""Telling a failing disc from failing concrete, where paths share discs."""

from collections import defaultdict
from collections.abc import Mapping

from piezowatch.alarms.path import PathAlarms
from piezowatch.alarms.rules import WEIGHED
from piezowatch.alarms.table import Alarm, State
from piezowatch.clock import DAY_NS, SECOND_NS

TOGETHER_NS = 2 * DAY_NS


class Discs:
    def __init__(self, paths: Mapping[tuple[str, str], PathAlarms]) -> None:
        self._paths = paths
        self._users: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for key, watched in paths.items():
            for disc in watched.rules.discs:
                self._users[disc].append(key)

    def suspicion(self, watched: PathAlarms, now_ns: int) -> str:
        """The end of an alarm's note, if all the paths of one of its discs have changed and no neighbour has."""
        for disc in watched.rules.discs:
            own = [each for each in self._of(disc) if each.standing(Alarm.SILENT).state is not State.RETIRED]
            if len(own) > 1 and all(_changing(each, now_ns) for each in own):
                others = [each for each in self._neighbours(own) if _heard(each)]
                if others and not any(_changing(each, now_ns) for each in others):
                    return f"; suspect disc {disc}: its {len(own)} paths changed together, and their neighbours did not"
        return ""

    def _of(self, disc: str) -> list[PathAlarms]:
        return [self._paths[key] for key in self._users[disc]]

    def _neighbours(self, own: list[PathAlarms]) -> set[PathAlarms]:
        """The paths of the discs at the far ends. Where those have no others, the rest of the site."""
        near = {other for each in own for disc in each.rules.discs for other in self._of(disc)}
        return near.difference(own) or set(self._paths.values()).difference(own)


def _heard(watched: PathAlarms) -> bool:
    return watched.state.order.boot is not None and watched.state.quiet_s < watched.silent_after_s


def _changing(watched: PathAlarms, now_ns: int) -> bool:
    """An alarm has just risen, or the newest frame speaks for one."""
    lately_ns = now_ns - max(TOGETHER_NS, watched.silent_after_s * SECOND_NS)
    standings = (watched.standing(alarm) for alarm in WEIGHED)
    return any(each.raised_ns >= lately_ns if each.state.active else each.run for each in standings)
