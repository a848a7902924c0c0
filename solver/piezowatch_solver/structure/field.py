"""The field: the ranges of sites, electronics and weather that a structure's model must hold for."""

from typing import Annotated, Self

from msgspec import Meta, structs

from piezowatch_solver.physics.pulses import Shape
from piezowatch_solver.structure.sections import CeramicChoice, Gigapascals, HalfWaves, Millimetres, Section

Poisson = Annotated[float, Meta(gt=-1, lt=0.5)]
Positive = Annotated[float, Meta(gt=0, le=1e5)]
Amount = Annotated[float, Meta(ge=0, le=1000)]
Signed = Annotated[float, Meta(ge=-100, le=100)]
Slope = Annotated[float, Meta(ge=-2, le=2)]
Factor = Annotated[float, Meta(ge=0.1, le=10)]
Seconds = Annotated[float, Meta(ge=0, le=1e-4)]


class Pulse(Section, frozen=True):
    shape: Shape = "sine"
    half_waves: HalfWaves = 3


class Field(Section, frozen=True, omit_defaults=True):
    """Each range is [least, most]. One that is None follows from the structure's own value: see `Structure.ranges`."""

    youngs_gpa: tuple[Gigapascals, Gigapascals] | None = None
    poisson: tuple[Poisson, Poisson] | None = None
    density_kg_m3: tuple[Positive, Positive] | None = None
    beta_s: tuple[Seconds, Seconds] | None = None
    thickness_mm: tuple[Millimetres, Millimetres] | None = None
    spacing_mm: tuple[Millimetres, Millimetres] | None = None
    diameter_mm: tuple[Millimetres, Millimetres] | None = None
    """Of a disc, or the width of a strip."""
    height_mm: tuple[Millimetres, Millimetres] | None = None
    ceramics: Annotated[tuple[CeramicChoice, ...], Meta(min_length=1, max_length=16)] | None = None
    glue_mm: tuple[Millimetres, Millimetres] | None = None
    frequency_khz: tuple[Positive, Positive] | None = None
    pulses: Annotated[tuple[Pulse, ...], Meta(min_length=1, max_length=16)] | None = None

    skin_mm: tuple[Amount, Amount] = (3, 8)
    skin_stiffness: tuple[Factor, Factor] = (0.8, 1)
    scatter_pct: tuple[Amount, Amount] = (0, 30)
    """What stones and bars add to the waveform of sound concrete. It is simulated under discs only."""

    delay_us: tuple[Signed, Signed] = (0, 2)
    high_pass_khz: tuple[Positive, Positive] = (1, 10)
    low_pass_khz: tuple[Positive, Positive] = (150, 600)
    noise_pct: tuple[Factor, Factor] = (0.7, 1.2)
    """Of the sound peak, at 16 samples to a period of the drive."""

    temperature_c: tuple[Signed, Signed] = (-10, 40)
    speed_pct_per_k: tuple[Slope, Slope] = (-0.06, -0.03)
    glue_pct_per_k: tuple[Slope, Slope] = (0.3, 1.5)
    gain_pct_per_k: tuple[Slope, Slope] = (0, 0.3)
    moisture_speed: tuple[Factor, Factor] = (0.99, 1.01)
    sun_k: tuple[Amount, Amount] = (3, 15)
    sun_mm: tuple[Amount, Amount] = (20, 60)
    rain_mm: tuple[Amount, Amount] = (5, 30)
    rain_speed: tuple[Factor, Factor] = (0.99, 1.02)
    rain_density: tuple[Factor, Factor] = (1, 1.025)
    rain_damping: tuple[Factor, Factor] = (1, 1.5)
    frost_mm: tuple[Amount, Amount] = (10, 40)
    frost_speed: tuple[Factor, Factor] = (1, 1.04)
    damage_damping: tuple[Factor, Factor] = (1, 2)

    def __post_init__(self) -> None:
        for name, span in structs.asdict(self).items():
            if span and name not in ("ceramics", "pulses") and span[0] > span[1]:
                raise ValueError(f"{name} must be [least, most]")

    def over(self, other: "Field") -> Self:
        """These ranges, with `other`'s where there are none."""
        missing = [name for name, span in structs.asdict(self).items() if span is None]
        return structs.replace(self, **{name: getattr(other, name) for name in missing})
