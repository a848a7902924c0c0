"""Each command as a user calls it, start-up included, on a usual input and on one ten times as large.

python -m benchmarks.commands [--only gateway|lab]
"""

import argparse
import logging
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.site import fill
from piezowatch.demo.shots import WARNING, shot
from piezowatch.recordings.files import write_frames
from tests.harness.gateway import Gateway
from tests.harness.process import program
from tests.harness.servers import Mosquitto
from tests.harness.sites import HOUR


def cpu_s(folder, line):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    name, *arguments = line.split()
    done = subprocess.run([program(name), *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{line}: {done.stderr}"
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def gateway(folder, scale):
    time = np.arange(100_000 * scale) / 1e8
    volts = np.sin(3e5 * time) * np.exp(-(((time - 4e-4) / 5e-5) ** 2))
    np.savetxt(folder / "scope.csv", np.c_[time, volts], "%.7e", ",", header="time_s,volts", comments="")
    frames = (shot(f"n{n % 10}", seq=n // 10, boot=1, concrete=WARNING) for n in range(2000 * scale))
    write_frames(folder / "frames.jsonl", frames)
    write_frames(folder / "baselines.jsonl", (shot(f"n{n}", seq=0, boot=0) for n in range(10)))
    yield "100,000 rows", "inspect", "scope.csv"
    for name in ("estimate", "replay"):
        yield "2,000 frames", name, "frames.jsonl --model deck --baseline baselines.jsonl"
    with Mosquitto(folder / "broker") as broker, Gateway(folder / "live", mqtt=broker.settings()) as daemon:
        yield "2,000 frames", "publish", f"frames.jsonl --config {daemon.config}"
        yield "its store", "check", f"--config {daemon.config}"
        yield "its 10 paths", "commission", f"--all --config {daemon.config}"
    fill(folder / "site", 6 * scale, 365, 24 * HOUR)
    for name, arguments in (
        ("status", ""),
        ("alarms", ""),
        ("forecast", ""),
        ("report", "--out report.html"),
        ("export results", "--out results.csv"),
        ("model compare", "deck"),
        ("backup", "backup.zip"),
        ("restore", "backup.zip --replace"),
    ):
        yield "a year of daily frames from 6 paths", name, f"{arguments} --config site/piezowatch.yaml"


def lab(folder, scale):
    for method, base in (("layered", "deck"), ("fe", "long_deck")):
        (folder / f"{method}.yaml").write_text(f"base: {base}\nrecord: {{samples: {1024 * scale}}}\n")
        arguments = f"--structure {method}.yaml --porosity 30 --depth 12 --out wave.csv"
        yield "a record of 512 µs", f"simulate --method {method}", arguments
    yield "480 solves", "sweep", f"--structure deck --count {480 * scale} --jobs 1 --out solves"
    yield "120 solves", "evaluate", f"--model deck --count {120 * scale} --jobs 1"
    yield "1 cell", "materials", f"--cells {scale} --out moduli.csv"
    spacings = " ".join(f"--spacing {200 + 10 * n}" for n in range(scale))
    yield "1 layout", "design", f"--structure deck --frequency 50 --patch 20 2 {spacings} --jobs 1"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("gateway", "lab"))
    only = parser.parse_args().only
    logging.disable(logging.WARNING)
    print("| Command | Usual input | CPU, s | Ten times that |\n|---|---|--:|--:|")
    for executable, cases in (("piezowatch", gateway), ("piezowatch-lab", lab)):
        rows = {}
        for scale in (1, 10) if only in (None, cases.__name__) else ():
            with tempfile.TemporaryDirectory() as folder:
                for size, name, arguments in cases(Path(folder), scale):
                    rows.setdefault((name, size), []).append(cpu_s(folder, f"{executable} {name} {arguments}"))
        for (name, size), (usual, large) in rows.items():
            print(f"| `{name}` | {size} | {usual:.2f} | {large:.2f} |", flush=True)


if __name__ == "__main__":
    main()
