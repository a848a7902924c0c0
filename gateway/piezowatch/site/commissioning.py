"""Making a path's baseline: its first, or a new one after a change of sensor or a repair."""

from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np

from piezowatch.alarms.machine import PathKey
from piezowatch.assessment.assess import assess
from piezowatch.assessment.baseline import Baseline
from piezowatch.assessment.thresholds import Pairs
from piezowatch.clock import DAY_NS, believed
from piezowatch.protocol.codec import decode
from piezowatch.protocol.frame import Frame
from piezowatch.site import vetting
from piezowatch.site.vetting import Damage, UnfitError
from piezowatch.store import history
from piezowatch.views import wording
from piezowatch.views.models import Models

RECENT_DAYS = 14
MOST_READINGS = 100_000  # eleven years of hourly frames
_OF_PATH = "path_id = (SELECT id FROM paths WHERE node = ? AND path = ?)"


@dataclass(frozen=True)
class Occasion:
    """`work_ns` is when the sensor was replaced or, with `repaired`, the concrete. `known` is damage known by cores."""

    work_ns: int | None = None
    repaired: bool = False
    known: Damage | None = None


@dataclass(frozen=True)
class Plan:
    """A baseline that has passed its checks. `source` says where its damage comes from."""

    key: PathKey
    baseline: Baseline
    since_ns: int
    source: str
    occasion: Occasion
    before: str | None

    @property
    def summary(self) -> str:
        work = "concrete repaired" if self.occasion.repaired else "sensor replaced"
        damage = wording.damage(self.baseline.porosity_pct, self.baseline.depth_mm)
        what = "commissioned" if self.occasion.work_ns is None else work
        return f"{what}, from {wording.counted(len(self.baseline.frames), 'frame')}; {damage} ({self.source})"


def recent_frames(db: Connection, key: PathKey, count: int, occasion: Occasion, now_ns: int) -> list[Frame]:
    """The path's last frames since the work, oldest first."""
    since_ns = max(occasion.work_ns or 0, now_ns - RECENT_DAYS * DAY_NS)
    rows = db.execute(
        f"""SELECT payload FROM (SELECT frame_id, time_ns FROM results WHERE {_OF_PATH} AND time_ns >= ?
            ORDER BY time_ns DESC LIMIT ?) last JOIN frames ON frames.id = frame_id ORDER BY last.time_ns""",
        (*key, since_ns, count),
    ).fetchall()
    if len(rows) < vetting.FEWEST_FRAMES:
        raise UnfitError(
            f"it has sent {wording.counted(len(rows), 'frame')} since {wording.moment(since_ns)} UTC, "
            f"and a baseline takes at least {vetting.FEWEST_FRAMES}"
        )
    return [decode(payload) for (payload,) in rows]


def plan(
    db: Connection, models: Models, key: PathKey, frames: Sequence[Frame], occasion: Occasion, now_ns: int
) -> Plan:
    """Raises `UnfitError` if the frames are poor, disagree, or show concrete that the model cannot account for."""
    earlier = db.execute(
        f"SELECT since_ns, porosity_pct, depth_mm FROM baselines WHERE {_OF_PATH} ORDER BY id DESC", key
    ).fetchone()
    earlier_ns, *at_baseline = earlier or (0, 0.0, 0.0)
    if earlier and occasion.work_ns is None:
        raise UnfitError(
            f"it has a baseline of {wording.day(earlier_ns)}; a new one needs --replaced TIME or --repaired TIME"
        )
    if occasion.work_ns is not None and not earlier_ns <= occasion.work_ns <= now_ns:
        raise UnfitError(f"the time of the work must lie between {wording.moment(earlier_ns)} UTC and now")
    times = [time_ns for frame in frames if (time_ns := believed(frame.time_ns, now_ns))]
    if occasion.work_ns is not None and min(times, default=now_ns) < occasion.work_ns:
        raise UnfitError(f"a frame of {wording.moment(min(times))} UTC is from before the work")

    bundle = models.bundle(*key)
    results = assess(bundle, frames, {})
    vetting.check_frames(frames, results, bundle.needs.gate_s)
    found = vetting.damage_found(results)
    if occasion.known is not None:
        _check_known(occasion.known, found, models.rules(*key).warning)
        damage, source = occasion.known, "as stated"
    elif found is None:
        reason = next(result.reason for result in results if result.depth_mm is None)
        raise UnfitError(
            f"{bundle.id} cannot account for these frames ({reason}): check that it suits the structure and look "
            "for cracks, or state the damage with --porosity and --depth"
        )
    else:
        damage, source = found, "estimated from them"
        if occasion.work_ns is not None and not occasion.repaired:
            readings = _readings(db, key, earlier_ns, occasion.work_ns)
            if earlier or readings.size:
                before = vetting.damage_before(readings, Damage.exactly(*at_baseline))
                damage = vetting.carried_forward(before, found)
                source = "carried forward" if damage == before else "worse than the earlier sensor last showed"

    since_ns = min([*times, now_ns]) if occasion.work_ns is None else occasion.work_ns
    baseline = Baseline(tuple(frames), damage.porosity_pct, damage.depth_mm)
    was = f"baseline of {wording.day(earlier_ns)}, on {wording.damage(*at_baseline)}" if earlier else None
    return Plan(key, baseline, since_ns, source, occasion, was)


def adopt(db: Connection, plan: Plan, now_ns: int, who: str, why: str) -> None:
    """The change is dated at the work, since that is where a trend may step."""
    node, path = plan.key
    history.add_baseline(db, node, path, plan.baseline, plan.since_ns, who, why)
    change = history.Change(
        time_ns=plan.occasion.work_ns or now_ns,
        kind="baseline",
        node=node,
        path=path,
        before=plan.before,
        after=plan.summary,
        who=who,
        note=why,
    )
    history.add_change(db, change)


def _check_known(known: Damage, found: Damage | None, warning: Pairs) -> None:
    at_warning = (Damage.exactly(pair.porosity_pct, pair.depth_mm) for pair in warning)
    if not known.loss and found is not None and any(map(found.clearly_exceeds, at_warning)):
        shown = wording.damage(found.porosity_pct, found.depth_mm)
        raise UnfitError(f"the frames show {shown}, which cannot go on record as sound")


def _readings(db: Connection, key: PathKey, since_ns: int, until_ns: int) -> np.ndarray:
    rows = db.execute(
        f"""SELECT {", ".join(Damage._fields)} FROM results
        WHERE {_OF_PATH} AND time_ns >= ? AND time_ns < ? AND depth_mm NOT NULL ORDER BY time_ns DESC LIMIT ?""",
        (*key, since_ns, until_ns, MOST_READINGS),
    )
    return np.fromiter(rows, np.dtype((float, len(Damage._fields))))[::-1]
