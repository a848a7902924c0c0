import tracemalloc

import numpy as np
import pytest
from msgspec.structs import replace

from piezowatch.assessment import baseline
from piezowatch.assessment.baseline import baselines_of
from piezowatch.demo.shots import shot
from piezowatch.errors import InputError


def frames(count, paths=1, samples=1000):
    one = shot("n")
    return (replace(one, path=f"p{n % paths}", seq=n // paths, samples=np.ones(samples)) for n in range(count))


def test_a_long_file_is_thinned_evenly_and_never_held_whole():
    tracemalloc.start()
    (kept,) = baselines_of(frames(10_000)).values()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [frame.seq for frame in kept.frames] == list(range(0, 10_000, 32))
    assert peak < 8 << 20  # of 80 MB


def test_many_paths_share_one_budget_or_are_refused(monkeypatch):
    monkeypatch.setattr(baseline, "MOST_BYTES", 1 << 20)
    kept = baselines_of(frames(2000, paths=20))
    assert len(kept) == 20
    assert all(3 <= len(each.frames) <= 5 and each.frames[-1].seq > 50 for each in kept.values())
    with pytest.raises(InputError, match="give fewer"):
        baselines_of(frames(2000, paths=2000))
