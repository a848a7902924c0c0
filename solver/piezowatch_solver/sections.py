"""The sections of a structure file, in the file's own units. Every number has bounds, which also refuse NaN."""

from typing import Annotated

from msgspec import Meta, Struct

from piezowatch_solver.materials import Solid

MM = 1e-3
GPA = 1e9

Millimetres = Annotated[float, Meta(ge=1e-4, le=1e5)]
Depth = Annotated[float, Meta(ge=0, le=1e5)]
Position = Annotated[float, Meta(ge=-1e5, le=1e5)]
Gigapascals = Annotated[float, Meta(ge=1e-4, le=1500)]
Porosity = Annotated[float, Meta(ge=0, le=95)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A frozen part of a structure file, in which an unknown key is an error."""


class Material(Section, frozen=True, kw_only=True, omit_defaults=True):
    """Isotropic (Young's modulus and Poisson's ratio) or orthotropic (axis 1 along the member, 3 through it)."""

    youngs_gpa: Gigapascals | None = None
    poisson: Annotated[float, Meta(gt=-1, lt=0.5)] | None = None
    c11_gpa: Gigapascals | None = None
    c13_gpa: Annotated[float, Meta(ge=-1500, le=1500)] | None = None
    c33_gpa: Gigapascals | None = None
    c44_gpa: Gigapascals | None = None
    density_kg_m3: Annotated[float, Meta(ge=20, le=25_000)]

    def __post_init__(self) -> None:
        solid = self.solid()
        if solid.c13**2 >= solid.c11 * solid.c33:
            raise ValueError("c13_gpa squared must be less than c11_gpa times c33_gpa")

    def solid(self, alpha: float = 0.0, beta: float = 0.0) -> Solid:
        orthotropic = [c * GPA for c in (self.c11_gpa, self.c13_gpa, self.c33_gpa, self.c44_gpa) if c is not None]
        if self.youngs_gpa is not None and self.poisson is not None and not orthotropic:
            return Solid.isotropic(self.youngs_gpa * GPA, self.poisson, self.density_kg_m3, alpha, beta)
        if self.youngs_gpa is None and self.poisson is None and len(orthotropic) == 4:
            c11, c13, c33, c44 = orthotropic
            return Solid(c11, c13, c33, c44, self.density_kg_m3, alpha, beta)
        raise ValueError("give either youngs_gpa and poisson, or c11_gpa, c13_gpa, c33_gpa and c44_gpa")


ISOTROPIC_KEYS = ("youngs_gpa", "poisson")
ORTHOTROPIC_KEYS = ("c11_gpa", "c13_gpa", "c33_gpa", "c44_gpa")
CONCRETE = Material(youngs_gpa=35.0, poisson=0.2, density_kg_m3=2400.0)


class LayerSection(Material, frozen=True, kw_only=True):
    thickness_mm: Millimetres


class ModuliRow(Material, frozen=True, kw_only=True):
    porosity_pct: Porosity


class Damping(Section, frozen=True):
    alpha_per_s: Annotated[float, Meta(ge=0, le=1e7)] = 0.0
    beta_s: Annotated[float, Meta(ge=0, le=1e-4)] = 6e-8


class PatchSection(Section, frozen=True):
    width_mm: Millimetres
    height_mm: Millimetres


class GlueSection(Section, frozen=True):
    thickness_mm: Millimetres = 0.1
    shear_gpa: Gigapascals = 1.2
    normal_gpa: Gigapascals = 5.0


class DriveSection(Section, frozen=True):
    frequency_khz: Annotated[float, Meta(ge=0.1, le=5000)]
    amplitude_v: Annotated[float, Meta(gt=0, le=1e4)] = 100.0
    half_waves: Annotated[int, Meta(ge=1, le=100)] = 3


class RecordSection(Section, frozen=True, omit_defaults=True):
    samples: Annotated[int, Meta(ge=16, le=65_536)] | None = None
    sample_rate_mhz: Annotated[float, Meta(gt=0, le=1000)] | None = None


class DamageRange(Section, frozen=True):
    """The lowest and highest damage that a model of this structure must tell."""

    porosity_pct: tuple[Porosity, Porosity]
    depth_mm: tuple[Depth, Depth]

    def __post_init__(self) -> None:
        for name, (low, high) in (("porosity_pct", self.porosity_pct), ("depth_mm", self.depth_mm)):
            if low >= high:
                raise ValueError(f"{name} must be [lowest, highest]")


class Threshold(Section, frozen=True):
    porosity_pct: Porosity
    depth_mm: Depth


class Alarms(Section, frozen=True):
    warning: Threshold
    critical: Threshold

    def __post_init__(self) -> None:
        if self.critical.porosity_pct < self.warning.porosity_pct or self.critical.depth_mm < self.warning.depth_mm:
            raise ValueError("critical must not be below warning")


class Geometry(Section, frozen=True, omit_defaults=True):
    """Departures from an unbounded, uniform strip. x is 0 midway between the patches, and the actuator is at x < 0."""

    ends_mm: tuple[Position, Position] | None = None
    damage_span_mm: tuple[Position, Position] | None = None
    mesh: str | None = None
    regions: dict[str, Material] | None = None

    def __post_init__(self) -> None:
        for name, span in (("ends_mm", self.ends_mm), ("damage_span_mm", self.damage_span_mm)):
            if span and span[0] >= span[1]:
                raise ValueError(f"{name} must be [left, right]")
        if self.mesh and self.ends_mm:
            raise ValueError("a mesh has its own ends: give mesh or ends_mm")
        if self.regions and not self.mesh:
            raise ValueError("regions name parts of a mesh: give mesh too")
