"""Discs, ceramics, pulses, lists of alarms and the field's ranges, as a structure file gives them."""

import msgspec
import pytest

from piezowatch_solver.errors import StructureError
from piezowatch_solver.physics.pulses import Drive
from piezowatch_solver.structure import load_structure
from piezowatch_solver.structure.field import Pulse
from piezowatch_solver.structure.sections import CERAMICS

DECK = load_structure("deck")
CONSTANTS = msgspec.to_builtins(CERAMICS["PZT-5A"])


@pytest.fixture
def load(tmp_path):
    def on_deck(text):
        (tmp_path / "site.yaml").write_text(f"base: deck\n{text}", encoding="utf-8")
        return load_structure(tmp_path / "site.yaml")

    return on_deck


def pairs(thresholds):
    return [(pair.porosity_pct, pair.depth_mm) for pair in thresholds]


@pytest.mark.parametrize("ceramic", ["PZT-5A", "pzt5a", "PZT 5A", CONSTANTS])
def test_a_ceramic_is_named_or_given(load, ceramic):
    patch = load(f"patch: {{diameter_mm: 15, ceramic: {ceramic}}}").specimen().patch
    assert (patch.disc, patch.width, patch.height) == (True, 0.015, 0.002)
    assert (patch.ceramic.solid.c66, patch.ceramic.e33) == pytest.approx((22.8e9, 15.8))
    assert patch.ceramic.eps33 / 8.854e-12 == pytest.approx(830, rel=1e-3)


def test_a_pulse_has_a_shape_and_the_gate_follows_it(load):
    structure = load("drive: {shape: Hann, half_waves: 6}")
    assert (structure.pulse, structure.gate) == (Drive(50e3, 100, 6, "hann"), 65e-6)


def test_a_stated_value_narrows_its_own_range_and_no_other(load):
    field = load("thickness_mm: 300\npatch: {ceramic: PIC255}\ndrive: {shape: square}").ranges
    assert field.thickness_mm == pytest.approx((291.3, 309), abs=0.1)
    assert (field.ceramics, field.pulses) == (("PIC255",), (Pulse("square", 3),))
    narrowed = {name for name, span in msgspec.structs.asdict(field).items() if span != getattr(DECK.ranges, name)}
    assert narrowed == {"thickness_mm", "ceramics", "pulses"}


def test_a_stated_range_stands_beside_a_stated_value(load):
    field = load("thickness_mm: 300\nfield: {thickness_mm: [280, 350], scatter_pct: [0, 10]}").ranges
    assert (field.thickness_mm, field.scatter_pct, field.youngs_gpa) == ((280, 350), (0, 10), (24, 50))


def test_without_a_field_each_range_is_a_tolerance_of_the_value():
    field = load_structure("long_deck").ranges
    assert None not in msgspec.structs.astuple(field)
    assert field.youngs_gpa == pytest.approx((35 / 1.15, 35 * 1.15))
    assert (field.diameter_mm, field.frequency_khz) == ((20, 20), (50, 50))


def test_any_pair_of_a_list_reaches_an_alarm():
    assert pairs(DECK.alarms.criticals) == [(40, 15), (20, 30)]
    assert [DECK.alarms.warns(*damage) for damage in ((20, 5), (15, 35), (15, 19), (80, 4))] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("alarms", "warnings", "criticals"),
    [
        ("warning: [{porosity_pct: 5, depth_mm: 9}]", [(5, 9)], [(40, 15), (20, 30)]),
        ("warning: {depth_mm: 4}", [(20, 4)], [(40, 15), (20, 30)]),
        ("warning: {porosity_pct: 30}", [(30, 5)], [(40, 15)]),
        ("critical: {porosity_pct: 50}", [(20, 5), (10, 20)], [(50, 15)]),
    ],
)
def test_a_file_changes_the_alarms_of_a_base_with_lists(load, alarms, warnings, criticals):
    found = load(f"damage: {{depth_mm: [0, 60]}}\nalarms: {{{alarms}}}").alarms
    assert (pairs(found.warnings), pairs(found.criticals)) == (warnings, criticals)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("patch: {diameter_mm: 20}\ngeometry: {ends_mm: [-200, 200]}", "plane strain, which have no discs"),
        ("patch: {diameter_mm: 20, width_mm: 20}", "patch: give either diameter_mm, for discs, or width_mm"),
        ("patch: {diameter_mm: 200}", "the patches overlap"),
        ("patch: {ceramic: quartz}", "no ceramic is called 'quartz': name one of PZT-4, "),
        ("patch: {ceramic: {c11_gpa: 120}}", "patch.ceramic: missing key `c12_gpa`"),
        (f"patch: {{ceramic: {CONSTANTS | {'c13_gpa': 120}}}}", "no stable solid"),
        ("drive: {shape: chirp}", "drive.shape: .*'chirp'"),
        ("field: {youngs_gpa: [50, 24]}", r"field: youngs_gpa must be \[least, most\]"),
        ("field: {ceramics: [quartz]}", "no ceramic is called"),
        ("field: {thickness: [100, 200]}", "did you mean thickness_mm"),
        ("alarms: {warning: []}", "alarms.warning: .*length >= 1"),
        ("alarms: {warning: [{depth_mm: 3}]}", r"alarms.warning\[0\]: missing key `porosity_pct`"),
        ("alarms: {critical: [{porosity_pct: 5, depth_mm: 35}]}", "critical must not be below warning"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(load, line, message):
    with pytest.raises(StructureError, match=f"site.yaml.*{message}"):
        load(line)
