import gzip
import json

import pytest

from piezowatch.errors import InputError
from piezowatch.protocol.codec import encode_json
from piezowatch.recordings.files import read_frames, write_frames
from tests.waveform.pulses import frame_of

LINE = encode_json(frame_of(seq=4))


@pytest.mark.parametrize("name", ["f.json", "f.jsonl", "F.JSONL.GZ"])
def test_what_is_written_is_read(tmp_path, name):
    assert write_frames(tmp_path / name, (frame_of(seq=seq) for seq in range(3))) == 3
    assert [frame.seq for frame in read_frames(tmp_path / name)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "content", "count"),
    [
        ("f.jsonl", b"\xef\xbb\xbf" + LINE + b"\r\n\r\n  " + LINE, 2),
        ("f.json", b"\xef\xbb\xbf" + json.dumps(json.loads(LINE), indent=2).encode(), 1),
        ("f.json", LINE + b"\n" + LINE + b"\n", 2),
    ],
    ids=["from Windows", "indented", "lines named .json"],
)
def test_files_as_people_save_them(tmp_path, name, content, count):
    (tmp_path / name).write_bytes(content)
    assert [frame.seq for frame in read_frames(tmp_path / name)] == [4] * count


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.jsonl", LINE + b"\n\n" + LINE[:50], "line 3: not a frame"),
        ("f.json", b"[" + LINE + b",{}]", "frame 2: `v` is missing"),
        ("f.json", b"[" * 50_000, "recursion"),
        ("f.jsonl", b"\n", "no frames"),
        ("f.jsonl.gz", LINE, "Not a gzipped file"),
        ("f.jsonl.gz", gzip.compress(LINE)[:-20], "ended before"),
        ("f.jsonl.gz", gzip.compress(b"7" * (8 << 20), 1), "line 1: a frame may have 1,048,576 bytes"),
        ("f.jsonl", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        list(read_frames(tmp_path / name))
