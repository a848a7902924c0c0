"""How the weather changes the speed of waves in concrete, a little beyond the specified field conditions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

REFERENCE_C = 20.0


@dataclass(frozen=True)
class Weather:
    """What a node reports, and the share by which waves are faster than at 20 °C and the usual moisture."""

    reported_c: NDArray[np.float64]
    speed: NDArray[np.float64]


def draw_sensitivity(rng: np.random.Generator, shape: Any = ()) -> NDArray[np.float64]:
    """An installation's change of speed for each kelvin."""
    return np.asarray(rng.uniform(-6.5e-4, -2.5e-4, shape))


def draw_temperatures(rng: np.random.Generator, shape: Any) -> NDArray[np.float64]:
    """Mostly −10 to 45 °C, with rarer extremes."""
    return np.asarray(np.where(rng.random(shape) < 0.9, rng.uniform(-10, 45, shape), rng.uniform(-25, 60, shape)))


def weather_at(true_c: NDArray[np.float64], sensitivity: NDArray[np.float64], rng: np.random.Generator) -> Weather:
    moisture = rng.uniform(-0.012, 0.012, true_c.shape)
    return Weather(true_c + rng.normal(0, 1, true_c.shape), sensitivity * (true_c - REFERENCE_C) + moisture)
