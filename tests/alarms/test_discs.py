import pytest
from msgspec.structs import replace

from piezowatch.alarms.replay import replay
from tests.harness.alarms import HOUR, RULES, START_NS, result

ROW = {"ab": ("A", "B"), "bc": ("B", "C"), "cd": ("C", "D"), "de": ("D", "E"), "far": ()}


def notes(letter, changed, discs=ROW):
    results = [
        (result(letter if node in changed and seq > 4 else ".", seq, node=node), START_NS + seq * HOUR * 10**9)
        for seq in range(10)
        for node in discs
    ]
    return [event.note for event in replay(results, lambda node, _: replace(RULES, discs=discs[node]))]


@pytest.mark.parametrize("letter", "WUB")
def test_a_disc_is_suspected_when_just_its_paths_change(letter):
    assert ["suspect disc C: its 2 paths" in note for note in notes(letter, ("bc", "cd"))] == [True, True]


@pytest.mark.parametrize("changed", [("bc",), ("ab",), ("ab", "bc", "cd"), tuple(ROW)])
def test_it_is_not_when_fewer_or_more_change(changed):
    assert ["suspect" in note for note in notes("W", changed)] == [False] * len(changed)


def test_the_rest_of_the_site_are_the_neighbours_of_a_star():
    star = {"n": ("hub", "N"), "s": ("hub", "S"), "far": ()}
    assert all("suspect disc hub" in note for note in notes("W", ("n", "s"), star))
    assert not any("suspect" in note for note in notes("W", tuple(star), star))
