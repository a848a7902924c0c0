import time
from contextlib import closing

import pytest

from piezowatch.daemon.broker import Message
from piezowatch.daemon.intake import Intake
from piezowatch.daemon.recorder import Recorder
from piezowatch.protocol.codec import encode
from piezowatch.settings import load_settings
from piezowatch.store import recovery
from tests.harness.gateway import SITE
from tests.harness.traffic import series


@pytest.mark.parametrize(
    ("batch", "gap_s", "waits"),
    [(1, 0.01, True), (1, 0.0005, False), (1, 1.0, False), (20, 0.01, False)],
    ids=["a trickle", "a backlog through a window of one", "a lone frame", "a backlog from a distant broker"],
)
def test_only_a_steady_trickle_waits_to_share_a_sync(tmp_path, monkeypatch, batch, gap_s, waits):
    inbox = [Message(frame.node, encode(frame), False, 1, 1) for frame in series("n0", range(batch))]
    (tmp_path / "site.yaml").write_text(f"site: {SITE}\nstate_dir: {tmp_path}\n")
    with closing(recovery.open_recovering(tmp_path, time.time_ns(), lambda: None)) as db:
        intake = Intake(Recorder(load_settings(tmp_path / "site.yaml"), db))
        monkeypatch.setattr(time, "monotonic", lambda: 1000.0)
        intake.store(inbox)
        monkeypatch.undo()
        assert (intake.gathering_s(1000.0 + gap_s) > 0) == waits
        intake.finish()
