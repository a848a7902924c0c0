from dataclasses import replace

import numpy as np
import pytest

from piezowatch_solver.layered import transfer
from piezowatch_solver.layered.scatter import Scatterers, X, Y, scattered
from piezowatch_solver.physics.specimen import Layer
from piezowatch_solver.structure import load_structure

SOUND = load_structure("deck").specimen()
S = 2e4 + 2j * np.pi * np.linspace(40e3, 90e3, 11)
EDGES = np.linspace(0.004, 0.024, 11)
SHAPE = (len(EDGES) - 1, 1, len(X), len(Y))


def born(stiffness, density):
    cells = (np.broadcast_to(np.float32(excess), SHAPE) for excess in (stiffness, density))
    return scattered(SOUND, S, Scatterers.of(EDGES, *cells), 1e-3)[0]


@pytest.mark.parametrize(("stiffness", "density"), [(0.002, 0), (0, 0.002)])
def test_a_uniform_contrast_scatters_what_the_layer_changes(stiffness, density):
    (whole,) = SOUND.layers

    def with_layer(solid):
        layers = Layer(0.004, whole.solid), Layer(0.02, solid), Layer(0.176, whole.solid)
        return transfer(replace(SOUND, layers=layers), S)

    change = with_layer(whole.solid.scaled(1 + stiffness, 1 + density)) - with_layer(whole.solid)
    assert np.linalg.norm(born(stiffness, density) - change) < 0.2 * np.linalg.norm(change)


def test_a_stone_counts_alike_from_either_disc_and_either_side_of_the_path():
    stone = np.zeros(SHAPE, np.float32)
    stone[:3, :, 30, 64] = 1
    there = born(stone, stone / 4)
    assert np.abs(there).min() > 0
    for mirrored in (stone[:, :, ::-1], stone[..., ::-1]):
        assert born(mirrored, mirrored / 4) == pytest.approx(there, rel=1e-3, abs=0)
