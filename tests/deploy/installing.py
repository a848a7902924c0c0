"""deploy/install.sh under a scratch root, with no network, and the broker that it sets up there."""

import getpass
import os
import subprocess
import sys
from pathlib import Path

from tests.harness.process import Process, free_port, listening, program

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"


def build_wheel(folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=CHECKOUT, check=True, capture_output=True)
    (wheel,) = Path(folder).glob("piezowatch-*.whl")
    return wheel


def installer(root, *arguments, check=True):
    """The libraries are this environment's: a full install takes a minute and a network."""
    command = [DEPLOY / "install.sh", *arguments, "--root", root, "--python", sys.executable, "--reuse"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PIP_COMPILE": "0"})
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def install(root, *options):
    """Returns the installed `piezowatch`, which takes its settings from `root`/etc/piezowatch/piezowatch.yaml."""
    installer(root, "install", "--wheels", build_wheel(root / "wheels").parent, *options)
    return root / "usr/local/bin/piezowatch"


def add_user(root, name, password):
    passwords = root / "etc/mosquitto/piezowatch.passwd"
    passwords.touch(0o600)
    subprocess.run([program("mosquitto_passwd"), "-b", passwords, name, password], check=True)


class ShippedBroker(Process):
    """Mosquitto on the configuration under `root`, with its listeners moved to free loopback ports."""

    def __init__(self, root):
        super().__init__(root / "var/lib/mosquitto")
        self.port, self.gateway_port = free_port(), free_port()
        shipped = (root / "etc/mosquitto/conf.d/piezowatch.conf").read_text()
        for was, now in (("1883", self.port), ("1884 127.0.0.1", self.gateway_port)):
            assert f"\nlistener {was}\n" in shipped
            shipped = shipped.replace(f"\nlistener {was}\n", f"\nlistener {now} 127.0.0.1\n")
        debian = f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
        (self.folder / "conf.d").mkdir(exist_ok=True)
        (self.folder / "conf.d/piezowatch.conf").write_text(shipped)
        (self.folder / "mosquitto.conf").write_text(f"{debian}include_dir {self.folder}/conf.d\n")

    def command(self):
        return [program("mosquitto"), "-c", self.folder / "mosquitto.conf"]

    def ready(self):
        return listening(self.port) and listening(self.gateway_port)
