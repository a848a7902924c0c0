"""The simulated field: damage, responses and stones."""

import numpy as np
import pytest

from piezowatch_solver import layered
from piezowatch_solver.structure import load_structure
from piezowatch_training.field.damage import Damage, equivalent, graded
from piezowatch_training.field.draws import TRAINING_MARGIN, Draws
from piezowatch_training.field.responses import Band, solve_life
from piezowatch_training.field.scatter import with_stones
from piezowatch_training.field.sites import State, draw_life, draw_site, gain_in, specimen_in
from piezowatch_training.field.weather import Weather

DECK = load_structure("deck")


def site_of(structure, draws, stony=False):
    return draw_site(structure, structure.specimen().patch, draws, stony=stony, foreign=False)


def heard(structure, responses):
    """Volts for the structure's own pulse, at the band's rate."""
    record = Band.of(structure).record
    s = 2j * np.pi * np.fft.rfftfreq(1024, 1 / record.sample_rate) + 1e-3
    spectra = np.fft.rfft(responses, 1024) * structure.pulse.laplace(s) * record.sample_rate
    return np.fft.irfft(spectra)[..., : record.samples]


def test_a_profile_that_fades_linearly_is_two_thirds_as_porous_and_three_quarters_as_deep():
    profile = tuple((0.04 / 1000, 0.6 * (1 - (step + 0.5) / 1000)) for step in range(1000))
    assert equivalent(profile) == pytest.approx((40, 30), rel=1e-4)


def test_graded_profiles_fade_and_have_the_layer_asked_for():
    rng = np.random.default_rng(0)
    for _ in range(50):
        profile = graded(0.2, 0.015, 0.9, rng)
        assert equivalent(profile) == pytest.approx((20, 15))
        assert np.all(np.diff([porosity for _, porosity in profile]) < 0)


@pytest.mark.parametrize("name", ["deck", "long_deck"])
def test_a_response_gives_the_solvers_waveform_to_one_percent(name):
    structure, draws = (
        load_structure(name).changed({"drive": {"shape": "hann", "half_waves": 6}}),
        Draws(np.random.default_rng(4)),
    )
    site, states, record = site_of(structure, draws), draw_life(structure, 6, draws), Band.of(structure).record
    for state, volts in zip(states, heard(structure, solve_life(structure, site, states).response), strict=True):
        specimen = specimen_in(structure, site, state)
        reference = gain_in(site, state) * layered.simulate(type(specimen)(**vars(specimen) | {"record": record}))
        assert np.linalg.norm(volts - reference) < 0.01 * np.linalg.norm(reference)


def test_a_micro_cracked_layer_has_the_porous_ones_speed_and_sound_concretes_weight():
    site = site_of(DECK, Draws(np.random.default_rng(0)))
    layer = Damage.uniform(36, 20).profile
    sound, porous, cracked = (
        specimen_in(DECK, site, State(d)).layers[0].solid for d in (Damage(), Damage(layer), Damage(layer, 1))
    )
    assert cracked.density == pytest.approx(sound.density)
    assert (
        cracked.c44 / cracked.density == pytest.approx(porous.c44 / porous.density) == 0.64 * sound.c44 / sound.density
    )


def test_the_sun_slows_the_face_most_and_softens_the_glue():
    site = site_of(DECK.changed({"field": {"skin_stiffness": [1, 1]}}), Draws(np.random.default_rng(0)))
    shade, sun = (specimen_in(DECK, site, State(weather=Weather(20, 1, kelvin, 0.03))) for kelvin in (0, 10))
    slowed = [np.sqrt(layer.solid.c44 / shade.layers[-1].solid.c44) - 1 for layer in sun.layers]
    assert slowed[0] == pytest.approx(10 * site.speed_per_k, rel=0.2)
    assert slowed == sorted(slowed)
    assert slowed[-1] == 0
    assert sun.sensor_glue.thickness > 1.02 * shade.sensor_glue.thickness


def test_stones_scatter_as_much_as_the_field_says_and_stay_where_they_are():
    structure, draws = DECK.changed({"field": {"scatter_pct": [22, 22]}}), Draws(np.random.default_rng(1))
    life = solve_life(structure, site_of(structure, draws, stony=True), [State(), State(weather=Weather(22))])
    lives = life[np.tile([0, 1], (200, 1))]
    scatter = heard(structure, with_stones(structure, lives, draws) - lives.response)
    shares = np.linalg.norm(scatter[:, 0], axis=1) / np.linalg.norm(heard(structure, life.response[0]))
    assert np.sqrt(np.mean(shares**2)) == pytest.approx(0.22, rel=0.15)
    assert np.linalg.norm(scatter[:, 1] - scatter[:, 0]) < 0.15 * np.linalg.norm(scatter[:, 0])


def test_a_patch_of_damage_counts_as_its_mean_and_is_heard_where_it_lies():
    site = site_of(DECK, Draws(np.random.default_rng(1)))
    middle, one_end, other_end = (Damage.patch(20, 10, span) for span in ((-0.25, 0.25), (-9, 0), (0, 9)))
    life = solve_life(DECK, site, [State(damage) for damage in (Damage.uniform(10, 10), middle, one_end, other_end)])
    assert (*life.porosity_pct, *life.depth_mm) == pytest.approx([10] * 8)
    even, *uneven = heard(DECK, life.response)
    by_middle, by_one_end, by_other_end = (np.linalg.norm(wave - even) / np.linalg.norm(even) for wave in uneven)
    assert by_middle > 0.03
    assert by_one_end == pytest.approx(by_other_end, rel=0.1), "a path is the same from either end"


def test_training_goes_a_little_beyond_a_range_and_evaluation_does_not():
    exact, wider = (Draws(np.random.default_rng(0), margin).sizes((24, 50), 2000) for margin in (0, TRAINING_MARGIN))
    assert 24 <= exact.min() < exact.max() <= 50
    assert 21 < wider.min() < 23.5
    assert 51 < wider.max() < 54
