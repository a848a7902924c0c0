import errno
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from piezowatch.demo.shots import shot
from piezowatch.node.queue import BLOCK_BYTES, Queue

SMALL = replace(shot("n"), samples=shot("n").samples[:100])


def contents(queue):
    return [frame.seq for number in queue.after(0) if (frame := queue.read(number))]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["add", "add", "add", "confirm", "restart", "tear", "flip"]), max_size=30), st.randoms()
)
def test_it_holds_the_newest_whole_frames_that_fit(steps, random):
    with tempfile.TemporaryDirectory() as scratch, mock.patch("os.fsync"):
        folder, expected = Path(scratch), []
        queue = Queue(folder, 5 * BLOCK_BYTES)
        for seq, step in enumerate(steps):
            if step == "add":
                queue.add(replace(SMALL, seq=seq))
                expected = [*expected, seq][-5:]
            elif step == "restart":
                queue = Queue(folder, 5 * BLOCK_BYTES)
            elif expected:
                del expected[(place := random.randrange(len(expected)))]
                file = sorted(folder.iterdir())[place]
                if step == "confirm":
                    queue.remove(queue.after(0)[place])
                else:
                    file.write_bytes(b"" if step == "tear" else file.read_bytes()[:-1] + b"\x55")
            assert contents(queue) == expected and len(list(folder.iterdir())) == len(expected)


def test_a_frame_and_its_name_are_synced_before_it_counts_as_queued(tmp_path):
    synced = []
    with mock.patch("os.fsync", lambda handle: synced.append(Path(f"/proc/self/fd/{handle}").resolve())):
        Queue(tmp_path, 10**6).add(SMALL)
    assert synced == [*tmp_path.iterdir(), tmp_path]


def test_a_full_disk_leaves_the_frame_in_memory(tmp_path, caplog):
    queue = Queue(tmp_path, 10**6)
    with mock.patch("pathlib.Path.open", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        queue.add(replace(SMALL, seq=7))
    assert contents(queue) == [7] and "No space left" in caplog.text
