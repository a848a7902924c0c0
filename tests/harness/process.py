"""A child process that a test can start, stop, kill and start again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

PORTS = range(10_000, 32_000)  # below the kernel's own, so no outgoing connection takes one while its server is down
PORTS_A_BLOCK = 200


def _binds(link, address):
    try:
        link.bind(address)
    except OSError:
        return False
    return True


def _own_ports():
    """Each once, from blocks that no other test process has. A socket's name claims a block until the process ends."""
    with ExitStack() as claims:
        for first in PORTS[::PORTS_A_BLOCK]:
            if _binds(claims.enter_context(socket.socket(socket.AF_UNIX)), f"\0piezowatch-test-ports-{first}"):
                yield from range(first, first + PORTS_A_BLOCK)


_ports = _own_ports()


def free_port():
    """A port that nothing uses, and that no other test is given."""
    for port in _ports:
        with socket.socket() as probe:
            if _binds(probe, ("127.0.0.1", port)):
                return port
    raise OSError("no free port is left")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, timeout=60, interval=0.05):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            raise TimeoutError(f"{code.co_filename}:{code.co_firstlineno} did not come true within {timeout} s")
        time.sleep(interval)
    return value


def wait_equal(read, expected, timeout=60):
    """Poll until `read()` gives the value, and fail with the difference if it never does."""
    deadline = time.monotonic() + timeout
    while (value := read()) != expected:
        assert time.monotonic() < deadline, f"after {timeout} s: {value!r}, and not {expected!r}"
        time.sleep(0.05)


def program(name):
    """An installed command: this environment's first, and Debian's /usr/sbin last."""
    found = shutil.which(
        name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    )
    if found is None:
        raise FileNotFoundError(f"{name} is not installed: `make test` sets it up")
    return found


class Process:
    """Subclasses give `command()` and `ready()`. As a context manager it starts, and is killed at the end."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file = self.folder / "log"
        self.environment = {}
        self.child = None

    def start(self, wait=True):
        with self.log_file.open("ab") as log:
            self.child = subprocess.Popen(self.command(), stdout=log, stderr=log, env=os.environ | self.environment)
        if wait:
            wait_for(lambda: not self.running or self.ready(), interval=0.02)
            assert self.running, f"{self.command()[0]} ended with {self.child.returncode}:\n{self.log()}"
        return self

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def pid(self):
        return self.child.pid

    def peak_memory(self):
        """The most that it has had resident, in bytes."""
        return 1024 * int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0])

    def log(self):
        return self.log_file.read_text(errors="replace")

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self.child is None:
            return None
        self.child.send_signal(how)
        return self.child.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
