"""What each page shows, read from one snapshot of the store."""

from collections import Counter
from itertools import islice
from sqlite3 import Connection
from typing import Any

from werkzeug.exceptions import NotFound

from piezowatch.alarms.machine import SECOND_NS
from piezowatch.clock import DAY_NS
from piezowatch.protocol.codec import decode
from piezowatch.store import history, results
from piezowatch.views import journal
from piezowatch.views.models import Models
from piezowatch.views.overview import PathSummary, current
from piezowatch.views.trend import extent, sampled_depths, trend
from piezowatch.web import charts

ROWS_A_PAGE = 100
MOST_EVENTS = 400
MOST_CHANGES = 50
PERIODS_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366, "all": None}

Context = dict[str, Any]


def overview(db: Connection, models: Models, condition: str, search: str, page: int, now_ns: int) -> Context:
    everything = current(db, models.settings, now_ns)
    words = search.casefold().split()
    chosen = [
        summary
        for summary in everything
        if condition in ("", summary.condition)
        and all(word in f"{summary.name} {summary.label or ''}".casefold() for word in words)
    ]
    pages = max(1, -(-len(chosen) // ROWS_A_PAGE))
    page = min(max(1, page), pages)
    shown = chosen[(page - 1) * ROWS_A_PAGE : page * ROWS_A_PAGE]
    sparklines = {}
    for summary in shown:
        if times := extent(db, summary.id):
            first_ns, last_ns = times
            end_ns = max(now_ns, last_ns) if summary.overdue else last_ns
            depths = sampled_depths(db, summary.id, max(first_ns, end_ns - 366 * DAY_NS), end_ns, last_ns)
            sparklines[summary.id] = charts.sparkline(depths, models.rules(summary.node, summary.path))
    return {
        "counts": Counter(summary.condition for summary in everything),
        "unacknowledged": sum(summary.unacknowledged for summary in everything),
        "paths": shown,
        "sparklines": sparklines,
        "matching": len(chosen),
        "condition": condition,
        "search": search,
        "page": page,
        "pages": pages,
    }


def path(db: Connection, models: Models, name: str, period: str, event_id: int | None, now_ns: int) -> Context:
    node, _, letter = name.partition("/")
    key = node, letter
    found = current(db, models.settings, now_ns, key)
    if not found or period not in PERIODS_DAYS:
        raise NotFound("There is no such path or period at this site.")
    (summary,) = found
    rules = models.rules(*key)
    episodes, changes = (
        journal.episodes(db, summary.id, most=MOST_EVENTS),
        list(islice(journal.changes(db, key), MOST_CHANGES)),
    )
    first_ns, last_ns = extent(db, summary.id) or (now_ns, now_ns)
    days, end_ns = PERIODS_DAYS[period], max(now_ns, last_ns + 1)
    course = trend(db, summary.id, end_ns - days * DAY_NS if days else min(first_ns, end_ns - 30 * SECOND_NS), end_ns)
    return {
        "path": summary,
        "rules": rules,
        "model": models.bundle(*key).id,
        "period": period,
        "periods": PERIODS_DAYS,
        "frames": int(course["frames"].sum()),
        "charts": charts.damage_charts(course, rules, episodes, changes),
        "context": charts.context_charts(course),
        "shot": _shot(db, models, summary, event_id),
        "episodes": episodes,
        "changes": list(journal.grouped(changes)),
    }


def _shot(db: Connection, models: Models, summary: PathSummary, event_id: int | None) -> Context | None:
    """The last frame, or the one that caused an event, over the baseline that it was measured against."""
    if event_id is None:
        query = "SELECT time_ns, frame_id FROM results WHERE path_id = ? ORDER BY time_ns DESC LIMIT 1"
        time_ns, frame_id = db.execute(query, (summary.id,)).fetchone() or (0, -1)
        frame, alarm = results.frame(db, frame_id), None
    else:
        query = "SELECT time_ns, payload, alarm FROM events WHERE path_id = ? AND id = ?"
        time_ns, payload, alarm = db.execute(query, (summary.id, event_id)).fetchone() or (0, None, None)
        frame = decode(payload) if payload else None
    if frame is None:
        return None
    key, baseline, since_ns = (summary.node, summary.path), None, None
    if dates := history.baseline_dates(db).get(key):
        baseline_id = history.baseline_at(dates, time_ns)
        baseline = history.load_baseline(db, baseline_id)
        since_ns = next(since_ns for since_ns, other in dates if other == baseline_id)
    chart = charts.waveform_chart(frame, baseline.frames[-1] if baseline else None, models.bundle(*key).needs)
    return {"chart": chart, "frame": frame, "time_ns": time_ns, "alarm": alarm, "baseline": baseline, "since": since_ns}


def alarms(db: Connection) -> Context:
    total = db.execute("SELECT count(*) FROM alarms WHERE state != 'retired'").fetchone()[0]
    rows = db.execute(
        """SELECT node || '/' || path, alarm, state, since_ns, until_ns FROM alarms JOIN paths ON paths.id = path_id
        WHERE state != 'retired'
        ORDER BY state != 'raised', alarm != 'damage_critical', alarm != 'damage_warning', since_ns DESC LIMIT ?""",
        (ROWS_A_PAGE,),
    )
    return {"standing": rows.fetchall(), "total": total, "episodes": journal.episodes(db, most=MOST_EVENTS)}


def gateway(db: Connection, models: Models) -> Context:
    rejected = db.execute("SELECT time_ns, topic, cause, detail FROM rejected ORDER BY id DESC LIMIT 10")
    return {
        "changes": list(islice(journal.grouped(journal.changes(db)), MOST_CHANGES)),
        "rejected": rejected.fetchall(),
        "own_models": Counter(bundle.id for bundle in models.by_path.values()),
    }
