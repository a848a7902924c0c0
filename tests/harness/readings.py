"""Years of results for a `Site`, written straight into its store."""

import numpy as np

from piezowatch.store import database, paths
from tests.harness.sites import DAY

YEAR = round(365.25 * DAY)


def add_readings(site, node, years, damage, every=DAY, model="m"):
    """They end now, and their start is returned. `damage(year)` is porosity and depth, or None for a bad signal."""
    rng, rows = np.random.default_rng(1), []
    times = range(site.time_ns, site.time_ns - round(years * YEAR), -every)[::-1]
    for time_ns in times:
        true = damage((time_ns - times[0]) / YEAR)
        read = [each + rng.normal(0, 0.4) for each in true] if true and true[1] else true or (None, None)
        spans = [each and each + off for each in read for off in (0, -1.5, 1.5)]
        rows.append((time_ns, time_ns, "bad_signal" if not true else "damaged" if true[1] else "sound", model, *spans))
    with database.transaction(site.db):
        site.db.executemany(
            f"""INSERT INTO results (path_id, frame_id, node_time, digest, boot, commissioned, time_ns, seq, status,
            model, porosity_pct, porosity_pct_low, porosity_pct_high, depth_mm, depth_mm_low, depth_mm_high)
            VALUES ({paths.path_id(site.db, node, "a")}, 0, 1, 0, 0, 1, {", ".join("?" * 10)})""",
            rows,
        )
    return times[0]
