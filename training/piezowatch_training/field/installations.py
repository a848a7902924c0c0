"""What differs between installations of one structure, and what changes in one over its life.

Every range is somewhat wider than the field conditions that the models are specified for.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from piezowatch_solver.physics.materials import Solid
from piezowatch_solver.physics.specimen import Layer, Specimen
from piezowatch_solver.structure import PorousLayer, Structure
from piezowatch_training.field.damage import Profile, draw_damage

SOFTEST_GLUE = 2.3
"""The thickest glue line of a good installation, in nominal thicknesses."""


@dataclass(frozen=True)
class State:
    """An installation at one time. `speed` is the share by which the weather has sped up its concrete, and the
    glues are thicknesses in those at commissioning: a failing bond acts as a thicker one."""

    profile: Profile = ()
    speed: float = 0.0
    damage_damping: float = 1.0
    actuator_glue: float = 1.0
    sensor_glue: float = 1.0


def draw_installation(structure: Structure, rng: np.random.Generator) -> Specimen:
    """Sound concrete, at 20 °C and its usual moisture."""
    nominal = structure.specimen()
    stiffness, density, poisson = rng.uniform(0.83, 1.17), rng.uniform(0.965, 1.035), rng.uniform(-0.025, 0.025)
    damping, thickness = log_uniform(rng, 0.63, 1.55), rng.uniform(0.967, 1.033)
    layers = tuple(
        Layer(layer.thickness * thickness, _with_poisson(layer.solid, poisson).scaled(stiffness, density, damping))
        for layer in nominal.layers
    )
    # A few levels of damping in the ceramic, so that the solver can keep each patch's response.
    ceramic = nominal.patch.ceramic
    ceramic = replace(ceramic, solid=ceramic.solid.scaled(beta=float(rng.choice([0.65, 0.8, 1.0, 1.2, 1.45]))))
    actuator, sensor = (
        replace(glue, thickness=glue.thickness * log_uniform(rng, 0.45, SOFTEST_GLUE))
        for glue in (nominal.actuator_glue, nominal.sensor_glue)
    )
    return replace(
        nominal,
        layers=layers,
        patch=replace(nominal.patch, ceramic=ceramic),
        spacing=nominal.spacing * rng.uniform(0.993, 1.007),
        actuator_glue=actuator,
        sensor_glue=sensor,
    )


def draw_life(structure: Structure, count: int, rng: np.random.Generator) -> list[State]:
    """Commissioning, then later states: most of them damaged, and a few with glue that has aged or is failing."""
    # Training stretches waveforms in time to stand for the weather, which also stretches the pulse and the patches.
    # Half of the installations get true changes of speed as well, so that the model rests on neither.
    weather = rng.choice([0.0, 0.01])
    states = [State(speed=rng.normal(0, weather))]
    for _ in range(count - 1):
        wear = rng.random()
        glue = log_uniform(rng, 2, 60) if wear < 0.05 else log_uniform(rng, 0.75, 2.5) if wear < 0.13 else 1.0
        sound = rng.random() < (0.04 if glue == 1 else 0.3)
        actuator, sensor = [(1.0, glue), (1.0, glue), (glue, 1.0), (math.sqrt(glue),) * 2][rng.integers(4)]
        profile = () if sound else draw_damage(structure, rng)
        speed = rng.normal(0, 0.01 if sound and glue == 1 else weather)  # or it would repeat the first solve
        states.append(State(profile, speed, rng.uniform(0.9, 2.2), actuator, sensor))
    return states


def specimen_in(structure: Structure, installation: Specimen, state: State) -> Specimen:
    sound = [replace(layer, solid=layer.solid.scaled((1 + state.speed) ** 2)) for layer in installation.layers]
    layers = tuple(
        replace(layer, solid=layer.solid.scaled(beta=state.damage_damping)) if isinstance(layer, PorousLayer) else layer
        for layer in structure.damaged(sound, state.profile)
    )
    actuator, sensor = installation.actuator_glue, installation.sensor_glue
    return replace(
        installation,
        layers=layers,
        actuator_glue=replace(actuator, thickness=actuator.thickness * state.actuator_glue),
        sensor_glue=replace(sensor, thickness=sensor.thickness * state.sensor_glue),
    )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _with_poisson(solid: Solid, change: float) -> Solid:
    """The moduli move as an isotropic solid's would, at the same Young's modulus."""
    ratio = solid.c13 / (solid.c13 + math.sqrt(solid.c11 * solid.c33))
    old, new = (Solid.isotropic(1, min(poisson, 0.49), 1) for poisson in (ratio, ratio + change))
    return replace(
        solid,
        c11=solid.c11 * new.c11 / old.c11,
        c33=solid.c33 * new.c33 / old.c33,
        c44=solid.c44 * new.c44 / old.c44,
        c13=solid.c13 + (new.c13 - old.c13) * math.sqrt(solid.c11 * solid.c33) / old.c11,
    )
