"""The daemon's benchmarks at a small size."""

import subprocess
import sys


def run(request, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", *arguments], capture_output=True, text=True, cwd=request.config.rootpath
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_soak_loses_nothing(request):
    printed = run(request, "benchmarks.soak", "--frames", "8000", "--kills", "5")
    assert "8,000 points: 0 lost, 0 doubled" in printed
    assert "100 alarm events: 0 missing, 0 repeated or false" in printed


def test_both_stacks_get_through_a_burst(request):
    rows = run(request, "benchmarks.gateway", "--scale", "0.01", "--only", "json", "latency").splitlines()[2:]
    assert [row.split(" | ")[0] for row in rows] == [
        "| Burst, JSON: CPU a frame (µs)",
        "| Frame to stored alarm at 100 frames/s: median (ms)",
        "| Frame to stored alarm at 100 frames/s: p99 (ms)",
    ]
