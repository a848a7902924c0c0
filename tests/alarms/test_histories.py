"""Random histories of outages, reordering, clock steps and restarts, given to the daemon's code and to `replay`."""

import random
from typing import NamedTuple

import pytest

from piezowatch.alarms.replay import Past, replay
from piezowatch.alarms.state import encode_state
from piezowatch.alarms.table import Alarm, State
from piezowatch.demo.shots import CRITICAL, SOUND, shot
from piezowatch.protocol.codec import encode_json
from tests.harness import sites
from tests.harness.alarms import DAY, HOUR, KEY, RULES, START_NS, Site, result

SECOND_NS = 10**9
MISHAPS = (None, "off", "away", "clock back", "clock ahead", "reboot")


class Sent(NamedTuple):
    letter: str
    boot: int
    seq: int
    clock_s: int | None
    arrives_s: int


def history(rng, spells=12, kinds=(".", ".", ".", "B", "U", "BB.", "...B", "U.", "m"), murky=False):
    """An hourly node's frames in order of arrival. It ends in lasting damage and four steady days.

    A `murky` one has random boots, with steps of the clock that only the times of arrival tell from a backlog.
    """
    boots, has_clock = rng.choice(["steady", "counted", "random"]), rng.random() < 0.8
    boots, has_clock = ("random", True) if murky else (boots, has_clock)
    ending = rng.choice(["C", "CC.", "C.", "CBU"])
    sent, outages, now_s, error_s, boot, seq = [], [], 0, 0, 50, -1
    for spell in range(spells):
        mishap = rng.choice(MISHAPS) if 0 < spell < spells - 1 else None
        now_s += rng.choice([5 * HOUR, 2 * DAY, 30 * DAY]) if mishap == "off" else 0
        error_s -= rng.choice([2 * HOUR, DAY, 300 * DAY]) + 77 if mishap == "clock back" else 0
        in_outage = any(a < now_s + error_s + HOUR < b for a, b in outages)
        if boots == "random" and mishap == "clock back" and in_outage and not murky:
            error_s -= 400 * DAY  # or it would look just like that outage's backlog
        pattern, frames = ending if spell >= spells - 2 else rng.choice(kinds), []
        for number in range({0: 48, spells - 1: 100}.get(spell) or rng.randint(8, 40)):
            now_s, seq = now_s + HOUR, seq + 1
            if boots != "steady" or (mishap == "reboot" and not number):
                boot, seq = rng.getrandbits(48) if boots == "random" else boot + 1, 0
            # With random boots, a frame dated ahead looks just like a live frame before its backlog.
            ahead_s = 20 * HOUR + 5 if mishap == "clock ahead" and not number and (murky or boots != "random") else 0
            clock_s = now_s + error_s + ahead_s if has_clock else None
            frames.append(Sent(pattern[number % len(pattern)], boot, seq, clock_s, now_s))
        if mishap == "away":
            kept = rng.choice([frames[:-1], frames[-2::-1], rng.sample(frames[:-1], len(frames) - 1)])
            frames = [each._replace(arrives_s=now_s) for each in rng.choice([frames, [frames[-1], *kept]])]
        if mishap in ("off", "away") and has_clock:
            outages.append((sent[-1].clock_s, max(each.clock_s for each in frames)))
        sent += frames
    return sent


def time_ns(frame, start_ns=START_NS):
    return None if frame.clock_s is None else start_ns + frame.clock_s * SECOND_NS


def lived(sent, rng):
    """The gateway is killed, is off for a while, and has its clock stepped."""
    site, now_s = Site(), 0
    site.late = []
    for frame in sent:
        site.wait(frame.arrives_s - now_s, listening=rng.random() > 0.02)
        now_s = frame.arrives_s
        if rng.random() < 0.05:
            site.crash()
        stepped_ns = site.now_ns + (DAY * SECOND_NS if 200 * HOUR < now_s < 300 * HOUR else 0)
        weighed = result(frame.letter, frame.seq, frame.boot)
        site.commit(site.alarms.observe(weighed, time_ns(frame) or stepped_ns, time_ns(frame), stepped_ns))
        site.late.append(site.alarms.paths[KEY].newest_ns != (time_ns(frame) or stepped_ns))
        site.stored[KEY] = encode_state(site.alarms.paths[KEY].state)
    return site


def by_frames(events):
    """Replay knows nothing of when frames arrived, which is what silence is about."""
    return sorted((e["alarm"], e["state"], e["boot"], e["seq"]) for e in events if e["alarm"] != "silent")


def as_rows(events):
    return [{"alarm": e.alarm, "state": e.state, "boot": e.boot, "seq": e.seq} for e in events]


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_they_agree_damage_alarms_and_a_dead_node_goes_silent(first_seed):
    for seed in range(first_seed, first_seed + 50):
        rng = random.Random(seed)
        sent = history(rng)
        site = lived(sent, rng)
        replayed = replay(((result(f.letter, f.seq, f.boot), time_ns(f)) for f in sent), lambda *_: RULES)
        assert by_frames(as_rows(site.events)) == by_frames(as_rows(replayed)), seed
        assert site.state(Alarm.DAMAGE_CRITICAL) is State.RAISED, seed
        assert site.state(Alarm.SILENT) is State.NORMAL, seed
        for _ in range(4):
            site.crash()
            for _ in range(9):
                site.wait(600)
        assert site.state(Alarm.SILENT) is State.RAISED, seed


def test_with_the_daemons_word_on_which_were_late_they_agree_even_where_frames_cannot_tell():
    unaided = 0
    for seed in range(50):
        rng = random.Random(seed)
        site = lived(sent := history(rng, murky=True), rng)
        past = [
            Past(result(f.letter, f.seq, f.boot), time_ns(f), late) for f, late in zip(sent, site.late, strict=True)
        ]
        told = by_frames(as_rows(site.events))
        assert told == by_frames(as_rows(replay(past, lambda *_: RULES))), seed
        assert site.state(Alarm.DAMAGE_CRITICAL) is State.RAISED, seed
        unaided += told == by_frames(as_rows(replay((each[:2] for each in past), lambda *_: RULES)))
    assert unaided < 40, "these histories are not murky"


def test_the_archive_holds_that_word(tmp_path):
    """A new random boot at each wake, a frame dated 20 hours ahead, and then a dead sensor."""
    site, rng = sites.Site(tmp_path), random.Random(0)
    for hour in range(16):
        shot_ns = site.time_ns + (hour == 5) * 20 * sites.HOUR
        site.record([shot("n1", boot=rng.getrandbits(48), time_ns=shot_ns, unplugged=hour > 5)])
        site.wait(sites.HOUR)
    (raised,) = by_frames(site.json("alarms", "history"))
    assert by_frames(site.json("replay")) == [raised]


@pytest.mark.parametrize("seed", range(3))
def test_so_they_do_through_the_store_and_the_commands(tmp_path, seed):
    rng = random.Random(seed)
    sent = history(rng, spells=6, kinds=(".", "B", "BB."))
    site = sites.Site(tmp_path, days=sent[-1].arrives_s / DAY + 1)
    start_ns, frames = site.time_ns, []
    for each in sent:
        site.wait(start_ns + each.arrives_s * SECOND_NS - site.time_ns)
        if rng.random() < 0.02:
            site.open()
        how = {"concrete": CRITICAL if each.letter == "C" else SOUND, "unplugged": each.letter in "BU"}
        frames.append(shot("n1", boot=each.boot, seq=each.seq, time_ns=time_ns(each, start_ns), **how))
        site.record(frames[-1:])
    (tmp_path / "frames.jsonl").write_bytes(b"\n".join(map(encode_json, frames)))
    told = by_frames(site.json("alarms", "history"))
    assert told == by_frames(site.json("replay")) == by_frames(site.json("replay", tmp_path / "frames.jsonl"))
    site.wait(4 * HOUR * SECOND_NS)
    assert {"damage_critical", "silent"} <= {row["alarm"] for row in site.json("alarms")}
