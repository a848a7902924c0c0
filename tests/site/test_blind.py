import numpy as np
import pytest

from piezowatch.alarms.rules import Rules
from piezowatch.assessment.thresholds import Threshold
from piezowatch.site.blind import BAD_SIGNAL, FRAME, READING, UNEXPLAINED, Cause, coverage, together
from tests.harness.sites import HOUR

RULES = Rules(warning=(Threshold(20, 5),), critical=(Threshold(40, 15),))


def watched(hours, end, kind=lambda hour: READING, down=()):
    frames = np.array([(hour * HOUR, kind(hour)) for hour in hours], FRAME)
    return coverage(frames, 0, end * HOUR, RULES, np.array(down, np.int64).reshape(-1, 2) * HOUR)


def periods(*arguments, **options):
    return [(p.start_ns / HOUR, p.end_ns / HOUR, p.cause) for p in watched(*arguments, **options).periods]


def test_two_missed_frames_are_not_blind_and_three_are():
    assert periods([h for h in range(100) if h not in (10, 11, 50, 51, 52)], 100) == [(49, 53, Cause.NO_FRAMES)]


def test_the_night_between_bursts_is_not_blind():
    assert periods([24 * day + n / 600 for day in range(20) for n in range(50)], 24 * 20) == []


def test_an_outage_that_takes_most_of_the_period_is_no_rhythm():
    assert periods([*range(20), *range(900, 920)], 1000) == [(19, 900, Cause.NO_FRAMES), (919, 1000, Cause.NO_FRAMES)]


@pytest.mark.parametrize(("kind", "cause"), [(BAD_SIGNAL, Cause.BAD_SIGNAL), (UNEXPLAINED, Cause.UNEXPLAINED)])
def test_frames_without_a_reading_leave_the_path_blind(kind, cause):
    assert periods(range(100), 100, lambda hour: kind if 20 < hour < 40 else READING) == [(20, 40, cause)]


def test_a_path_that_never_spoke_is_blind_throughout():
    assert periods([], 2) == [(0, 2, Cause.NO_FRAMES)]


def test_a_power_cut_is_one_period_for_all_paths():
    hours = np.array([*range(30), *range(60, 100)])
    paths = [(name, watched(hours + lag, 100, down=[(30, 59)])) for name, lag in (("a", 0), ("b", 0.5))]
    ((period, names),) = together(paths)
    assert (period.cause, sorted(names)) == (Cause.GATEWAY, ["a", "b"])
