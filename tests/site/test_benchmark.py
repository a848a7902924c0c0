import subprocess
import sys


def test_the_benchmark_runs_at_a_small_size(request):
    command = [sys.executable, "-m", "benchmarks.site", "--paths", "7", "--days", "7", "--every-h", "12"]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("7 paths")
    assert "| `report" in done.stdout
