import os
import subprocess
import sys

CODE = """
from piezowatch.commands import main
main(["run", "--help"], standalone_mode=False)
import numpy, threadpoolctl
print([pool["num_threads"] for pool in threadpoolctl.threadpool_info()])
"""


def test_the_daemon_does_its_sums_on_one_thread_whatever_it_imports_first():
    bare = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", CODE], env=bare, text=True).splitlines()[-1] == "[1]"
