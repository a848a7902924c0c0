"""The status page and the site's commands on a long record.

python -m benchmarks.site [--paths 100] [--days 365] [--every-h 1] [--keep FOLDER]

The daemon's own recorder stores six paths, each with another fate, and the other paths are copies of those. The full
size takes 3 GB of disk. `--keep` fills a folder once and uses it again.
"""

import argparse
import logging
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import urllib3
import yaml

from piezowatch.store import database
from tests.harness.gateway import Gateway
from tests.harness.process import program
from tests.harness.servers import Mosquitto
from tests.harness.sites import FATES, HOUR, history

PAGES = ("/", "/path?name=joint-2/a", "/alarms", "/gateway", "/metrics")
COMMANDS = (("status",), ("report", "--out", "report.html"))


def fill(folder, count, days, every_ns):
    site = history(folder, len(FATES), days, every_ns, store={"max_mb": 100_000})
    db, frames = site.db, site.recorder.frames
    db.execute("PRAGMA journal_mode = OFF")
    for path_id in range(len(FATES) + 1, count + 1):
        turn, original = divmod(path_id - 1, len(FATES))
        own, shift = {"path_id": path_id, "id": "NULL"}, turn * frames
        for table, owner, changed in (
            ("paths", "id", {"id": path_id, "node": f"node || '-{turn}'"}),
            ("results", "path_id", own | {"frame_id": f"frame_id + {shift}"}),
            ("frames", f"id <= {frames} AND path_id", own | {"id": f"id + {shift}"}),
            ("events", "path_id", own),
            ("baselines", "path_id", own),
        ):
            columns = (str(changed.get(name, name)) for _, name, *_ in db.execute(f"PRAGMA table_info({table})"))
            db.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table} WHERE {owner} = {original + 1}")
    db.close()


def row(name, walls_s, cpu_s):
    print(f"| `{name}` | {statistics.median(walls_s):.3f} | {cpu_s:.3f} |", flush=True)


def peak_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def time_page(daemon, address, repeats=5):
    process, walls = psutil.Process(daemon.pid), []
    before = sum(process.cpu_times()[:2])
    for _ in range(repeats):
        start = time.perf_counter()
        assert urllib3.request("GET", daemon.url + address, timeout=120).status == 200
        walls.append(time.perf_counter() - start)
    row(address, walls, (sum(process.cpu_times()[:2]) - before) / repeats)


def time_command(daemon, arguments):
    start = time.perf_counter()
    command = [program("piezowatch"), *arguments, "--config", daemon.config]
    child = subprocess.Popen(command, cwd=daemon.folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    row(" ".join(arguments), [time.perf_counter() - start], usage.ru_utime + usage.ru_stime)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paths", type=int, default=100)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--every-h", type=int, default=1)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch, "broker")) as broker:
        folder = (options.keep or Path(scratch, "site")).absolute()
        if not folder.exists():
            fill(folder, options.paths, options.days, options.every_h * HOUR)
        settings = yaml.safe_load((folder / "piezowatch.yaml").read_text())
        settings |= {"state_dir": str(folder / "state"), "mqtt": broker.settings()}
        with Gateway(Path(scratch, "gateway"), **settings) as daemon:
            with database.reading(folder / "state") as db:
                counts = [database.number(db, f"SELECT count(*) FROM {table}") for table in ("paths", "results")]
            print("{:,} paths, {:,} frames, {:,.0f} MB".format(*counts, daemon.health()["store_bytes"] / 1e6))
            print("| | Wall, s | CPU, s |\n|---|---|---|")
            before = peak_mib(daemon.pid)
            for address in PAGES:
                time_page(daemon, address)
            for arguments in COMMANDS:
                time_command(daemon, arguments)
            print(f"The daemon's peak memory: {before:.0f} MiB before the pages, {peak_mib(daemon.pid):.0f} after")


if __name__ == "__main__":
    main()
