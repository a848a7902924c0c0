"""The installed `piezowatch node`."""

import yaml

from tests.harness.gateway import SITE
from tests.harness.process import Process, program


class NodeProcess(Process):
    """Keywords are top-level keys of its file."""

    def __init__(self, folder, /, **settings):
        super().__init__(folder)
        self.config = self.folder / "node.yaml"
        own = {"site": SITE, "node": "pier", "state_dir": "state", "resend_after_s": 0.5}
        self.config.write_text(yaml.safe_dump(own | settings))

    def command(self):
        return [program("piezowatch"), "node", "--config", self.config]

    def ready(self):
        return "frames in the queue" in self.log()

    def queued(self):
        return sorted(self.folder.glob("state/queue/*"))
