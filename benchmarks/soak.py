"""Nodes that follow receipts send numbered frames, while daemon, broker and database are killed at random.

    python -m benchmarks.soak [--frames 100000] [--kills 50] [--seed 1]

It ends with status 1 if a frame is lost or doubled, or an alarm event is missing or repeated. With `--kills 0`, its
progress lines show whether the store, memory and threads level off.
"""

import argparse
import asyncio
import random
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import psutil
from msgspec.structs import replace

from benchmarks.load import commission, frame, scratch
from piezowatch.demo.shots import CRITICAL
from piezowatch.node.publisher import Node
from piezowatch.settings import load_settings
from tests.harness.gateway import Gateway
from tests.harness.servers import InfluxDB, Mosquitto
from tests.harness.traffic import events

PATHS = 100


def traffic(count):
    """Every other path turns critical halfway, and every third has no clock."""
    for place in range(count):
        seq, number = divmod(place, PATHS)
        shot = frame(number, seq, CRITICAL if number % 2 and 2 * place >= count else None)
        yield shot if number % 3 else replace(shot, time_ns=None)


async def send(daemon, victims, count, kills, chance):
    moments = dict(zip(chance.sample(range(count), kills), cycle(victims)))
    locks = {name: asyncio.Lock() for name in victims}
    killed = Counter()

    async def kill(name, after_s, down_s):
        async with locks[name]:
            await asyncio.sleep(after_s)
            victims[name].kill()
            killed[name] += 1
            await asyncio.sleep(down_s)
            await asyncio.to_thread(victims[name].start)

    async with Node(load_settings(daemon.config), resend_after_s=5) as node, asyncio.TaskGroup() as tasks:
        for place, shot in enumerate(traffic(count)):
            if name := moments.get(place):
                async with locks[name]:  # so that each kill meets a process at work
                    tasks.create_task(kill(name, chance.uniform(0, 0.3), chance.uniform(0, 1)))
            await node.send(shot, patience_s=300)
            if place % 100 == 0:
                await asyncio.sleep(0)
            if (place + 1) % (count // 10) == 0:
                print(f"{place + 1:>7,} sent, {killed.total()} kills{'' if kills else size(daemon)}", flush=True)
        await node.flush(patience_s=300)
    return killed, node.resent


def size(daemon):
    process = psutil.Process(daemon.pid)
    files = sum(file.stat().st_size for file in daemon.state_dir.glob("store.db*"))
    return f", store {files / 1e6:.0f} MB, {process.memory_info().rss / 2**20:.0f} MiB, {process.num_threads()} threads"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    started = time.monotonic()
    with scratch() as folder, Mosquitto(Path(folder, "broker")) as broker, InfluxDB(Path(folder, "influxdb")) as server:
        database = server.new_database()
        settings = {"mqtt": broker.settings(), "influxdb": database.settings(), "store": {"max_mb": 100}}
        daemon = Gateway(Path(folder, "gateway"), **settings)
        commission(daemon.state_dir, PATHS)
        with daemon:
            victims = {"daemon": daemon, "broker": broker, "database": server}
            chance = random.Random(options.seed)
            killed, resent = asyncio.run(send(daemon, victims, options.frames, options.kills, chance))
            health = daemon.wait_health(backlog=0, timeout=300)
            stored_events = daemon.sql("SELECT count(*) FROM events")[0][0]
        points = Counter((point["node"], point["seq"]) for point in database.query("SELECT node, seq FROM damage"))
        raised = events(database)

    sent = Counter((shot.node, shot.seq) for shot in traffic(options.frames))
    due = Counter(
        (f"n{n}", alarm, "raised") for n in range(1, PATHS, 2) for alarm in ("damage_warning", "damage_critical")
    )
    print(f"{time.monotonic() - started:.0f} s; kills: {dict(killed)}")
    print(f"{resent:,} frames resent, {health['duplicates']:,} duplicates dropped, {health['gaps']:,} in gaps")
    print(f"{points.total():,} points: {(sent - points).total()} lost, {(points - sent).total()} doubled")
    print(
        f"{raised.total()} alarm events: {(due - raised).total()} missing, {(raised - due).total()} repeated or false"
    )
    raise SystemExit(points != sent or raised != due or stored_events != due.total())


if __name__ == "__main__":
    main()
