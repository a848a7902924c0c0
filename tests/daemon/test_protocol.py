"""The parts without I/O: packets, numbering and line protocol."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from piezowatch.assessment.result import Result, Status
from piezowatch.daemon import numbering, points
from piezowatch.daemon.wire import LONGEST_PACKET, Message, Parser
from piezowatch.protocol.codec import MAX_PAYLOAD_BYTES
from piezowatch.store.history import Change

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
PINGRESP = b"\xd0\x00"


def packet(message, properties):
    body = len(message.topic).to_bytes(2) + message.topic
    body += message.packet_id.to_bytes(2) if message.packet_id else b""
    body += (b"" if properties is None else bytes([len(properties)]) + properties) + message.payload
    header, size = bytearray([0x32 if message.packet_id else 0x30]), len(body)
    while size > 127:
        size, digit = divmod(size, 128)
        header.append(digit | 128)
    return bytes([*header, size]) + body


@quick
@given(
    st.lists(st.builds(Message, st.binary(max_size=20), st.binary(max_size=300), st.integers(0, 65535)), max_size=6),
    st.none() | st.binary(max_size=9),
    st.integers(1, 400),
)
def test_packets_are_found_however_the_stream_is_cut(messages, properties, size):
    stream = b"".join(packet(message, properties) + PINGRESP for message in messages)
    parser = Parser(mqtt_5=properties is not None)
    assert [m for start in range(0, len(stream), size) for m in parser.feed(stream[start : start + size])] == messages
    assert parser.other == PINGRESP * len(messages)


def test_an_oversize_payload_is_cut_but_stays_oversize():
    sizes = [MAX_PAYLOAD_BYTES, 5, LONGEST_PACKET, 5, 3 * LONGEST_PACKET, 5]
    stream = b"".join(packet(Message(b"t", bytes(size), place + 1), None) for place, size in enumerate(sizes))
    parser = Parser(mqtt_5=False)
    found = [m for start in range(0, len(stream), 65_000) for m in parser.feed(stream[start : start + 65_000])]
    assert [message.packet_id for message in found] == [1, 2, 3, 4, 5, 6]
    assert [len(message.payload) for message in found] == [min(size, LONGEST_PACKET - 5) for size in sizes]


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 150)), max_size=400))
def test_a_receipt_covers_the_frame_just_stored_and_never_one_that_is_not(arrivals):
    state, stored = {}, set()
    for boot, seq in arrivals:
        numbering.add(state, boot, seq, duplicate=(boot, seq) in stored)
        stored.add((boot, seq))
        claimed = {(boot, n) for first, last in state[boot] for n in range(first, last + 1)}
        assert (boot, seq) in claimed
        assert claimed <= stored
        assert all(earlier[1] + 1 < later[0] for earlier, later in pairwise(state[boot]))
        numbering.trim(state)
        assert len(state) <= numbering.KEPT_BOOTS
        assert max(map(len, state.values())) <= numbering.KEPT_RANGES


@quick
@given(st.lists(st.integers(1, 60), unique=True))
def test_what_is_missing_is_counted_in_any_order(seqs):
    state = {}
    assert sum(numbering.add(state, 1, seq) for seq in [0, *seqs]) == max(seqs, default=0) - len(seqs)


def test_any_text_and_any_number_come_back_from_influxdb(database):
    texts = ['"', "\\", '\\"', "a\\", "a,b=c d", "é☃", "'; DROP DATABASE x", "\\\\n", "# not a comment"]
    numbers = [0.0, -1.5, 1e-300, 5e-7, 1e16, 1.7e308, 0.1 + 0.2, 3, 123456789.125]
    lines = []
    for seq, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        names = {"node": "n", "path": "a", "boot": 2**63 - 1, "seq": seq, "model": "m", "commissioned": True}
        result = Result(**names, status=Status.UNEXPLAINED, reason=text, peak_v=number, misfit=seq, supply_v=3.3)
        lines.append(points.damage("s", result, 10**18 + seq, True))
        lines.append(points.change("s", Change(time_ns=10**18 + seq, kind="model", note=text)))
    server = database.server
    assert (
        server.http.request("POST", f"{server.url}/write?db={database.name}", body="\n".join(lines).encode()).status
        == 204
    )
    assert [(p["reason"], p["peak_v"], p["misfit"], p["supply_v"]) for p in database.points("damage")] == [
        (text, number, seq, 3.3) for seq, (text, number) in enumerate(zip(texts, numbers, strict=True))
    ]
    assert [point["note"] for point in database.points("change")] == texts


def test_the_point_has_every_float_of_a_result():
    floats = [key for key, kind in Result.__annotations__.items() if kind == float | None]
    names = {"node": "n", "path": "a", "boot": 1, "seq": 1, "model": "m", "commissioned": True}
    result = Result(**names, status=Status.DAMAGED, **{key: place + 0.5 for place, key in enumerate(floats)})
    fields = points.damage("s", result, 1, True).split(" ")[1].split(",")
    assert {f"{key}={place + 0.5}" for place, key in enumerate(floats)} <= set(fields)
