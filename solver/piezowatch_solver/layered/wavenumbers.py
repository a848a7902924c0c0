"""The strip's compliance between the patches' feet, by integration over wavenumber.

Glue traction is a Legendre series along each foot, and the Fourier transform of Pₙ is a spherical Bessel function.
The integral is split by a smooth window. Its *body* holds every wave that travels, and takes a trapezoid rule, whose
only error is an image of the source too far off to matter. Its *tail* is the near field under a patch: smooth, so
known from a few wavenumbers, and nothing at the other patch.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import NDArray
from scipy.special import erfc, expit, spherical_jn

from piezowatch_solver.forms import Real
from piezowatch_solver.layered.strip import Complex, surface_compliance
from piezowatch_solver.specimen import Specimen


@dataclass(frozen=True)
class _Rule:
    """The body's wavenumbers and then the tail's. A weight in the body is the product of two terms' `factors`."""

    k: Real
    factors: Real
    tail_weights: Real


def foot_compliance(specimen: Specimen, s: Complex, terms: int, nepers: float) -> tuple[Complex, Complex]:
    """Displacement moments under the loaded foot, and under the foot ahead of it, for each term of the traction.

    Both are [s, 2·terms, 2·terms], x terms before z terms. Neglected parts are `nepers` weaker than the signal.
    """
    rule = _rule_for(specimen, s, terms, nepers)
    surface = np.concatenate(surface_compliance(specimen.layers, s, rule.k))
    parts = np.concatenate([surface.real, surface.imag])
    body = _pairs(rule.factors)
    count = body.shape[1]
    phase, travelling = rule.k[:count] * specimen.spacing, parts[:, :count]
    sums = np.concatenate([travelling, travelling * np.cos(phase), travelling * np.sin(phase)]) @ body.T
    sums[: len(parts)] += parts[:, count:] @ rule.tail_weights
    sums = sums.reshape(3, 2, 3, len(s), -1).transpose(0, 3, 2, 4, 1)
    own, cos, sin = np.ascontiguousarray(sums).view(np.complex128).reshape(3, len(s), -1)
    entry, cosine, sine = _layout(terms)
    return own.take(entry, axis=1) * cosine, cos.take(entry, axis=1) * cosine - sin.take(entry, axis=1) * sine


@cache
def _layout(terms: int) -> tuple[NDArray[np.int64], Real, Real]:
    """For each matrix entry: its place among the pairs of terms for xx, xz and zz, and its phase's cosine and sine."""
    order, axis = np.tile(np.arange(terms), 2), np.repeat([0, 1], terms)
    pairs = np.zeros((terms, terms), np.int64)
    pairs[np.triu_indices(terms)] = np.arange(terms * (terms + 1) // 2)
    pair = np.maximum(pairs, pairs.T)[np.ix_(order, order)]
    angle = np.subtract.outer(order + axis, order + axis) * np.pi / 2
    return np.add.outer(axis, axis) * (pairs.max() + 1) + pair, np.cos(angle).round(), np.sin(angle).round()


def _rule_for(specimen: Specimen, s: Complex, terms: int, nepers: float) -> _Rule:
    solids = [layer.solid for layer in specimen.layers]
    lowest, highest = s[0].imag, s[-1].imag
    fastest = max(math.sqrt(solid.c11 / solid.density) for solid in solids)
    # An image must arrive after the record ends, or be damped out on its way.
    decay = min(solid.beta * lowest**2 / (2 + 2 * (solid.beta * lowest) ** 2) for solid in solids)
    lifetime = (
        (0.7 + 0.07 * nepers) * specimen.record.duration / max(1.0, decay * specimen.record.duration / (nepers / 2))
    )
    reach = specimen.spacing + specimen.patch.width
    period = max(reach + fastest * lifetime, 3 * reach)
    blur = 2 * math.sqrt(nepers) / (specimen.spacing - specimen.patch.width)
    last_wave = max(1.15 * _largest_wavenumber(specimen, abs(s[-1])), 2 * blur)
    # No wave's energy outruns twice its phase, so images of short waves may stand closer.
    knee = max(2 * highest / fastest, (last_wave + 2 * math.sqrt(nepers) * blur) * 2.5 * reach / period)
    return _rule(*map(_round_up, (period, knee, last_wave, blur)), specimen.patch.width / 2, terms, nepers)


def _largest_wavenumber(specimen: Specimen, omega: float) -> float:
    """A bound for surface waves on the slowest layer, and for bending of the plate above any soft layer or void."""
    solids = [layer.solid for layer in specimen.layers]
    slowness = max(math.sqrt(solid.density / min(solid.c44, solid.c11 / 2.5, solid.c33 / 2.5)) for solid in solids)
    plate = 0.0
    for layer, below in zip(specimen.layers, [*solids[1:], None], strict=True):
        plate += layer.thickness
        if below is None or below.c44 < layer.solid.c44 / 2:
            break
    return math.hypot(omega * slowness / 0.9, math.sqrt(omega * slowness * 2.2 / plate))


def _round_up(value: float) -> float:
    """To a ladder of 9 % steps, so that similar specimens share their rules."""
    return float(2 ** (math.ceil(8 * math.log2(value)) / 8))


@lru_cache(maxsize=2048)
def _rule(period: float, knee: float, last_wave: float, blur: float, half: float, terms: int, nepers: float) -> _Rule:
    step = 2 * np.pi / period / knee
    middle = last_wave + math.sqrt(nepers) * blur
    mapped = np.arange(step / 2, math.asinh((2 * middle - last_wave) / knee), step)
    body = knee * np.sinh(mapped)
    widths = knee * np.cosh(mapped) * step * erfc((body - middle) / blur) / 2
    tail, tail_weights = _tail(last_wave, blur, half, terms, nepers)
    scale = 4 * half**2 / np.pi
    factors = np.sqrt(scale * widths) * _bessel(body * half, terms)
    return _Rule(np.concatenate([body, tail]), factors, scale * tail_weights)


@lru_cache(maxsize=1024)
def _tail(start: float, blur: float, half: float, terms: int, nepers: float) -> tuple[Real, Real]:
    """Nodes and weights that take k × compliance to be a polynomial in 1/√k."""
    # Steps start fine enough for the window, and grow smoothly to what the Bessel functions' swings allow.
    last_step, growth = 1 / half, 0.05
    share = min(blur / 2, start / 16, 0.9 * last_step) / last_step
    grown = math.log(share) + growth * (np.arange(start * half + 150 + 4 * terms**2) + 0.5)
    fine = start + last_step / growth * np.logaddexp(math.log(1 - share), grown)
    steps = last_step * expit(grown - math.log(1 - share))
    widths = steps * erfc((start + math.sqrt(nepers) * blur - fine) / blur) / 2
    nodes, roots = chebpts1(int(2 * nepers)), [fine[-1] ** -0.5, start**-0.5]
    k = np.interp(nodes, [-1, 1], roots) ** -2
    at_nodes, at_fine = (chebvander(x, len(k) - 1).T for x in (nodes, np.interp(fine**-0.5, roots, [-1, 1])))
    cardinal = np.linalg.solve(at_nodes, at_fine)
    return k, (k[:, None] * cardinal * (widths / fine)) @ _pairs(_bessel(fine * half, terms)).T


def _bessel(argument: Real, terms: int) -> Real:
    return np.asarray(spherical_jn(np.arange(terms)[:, None], argument))


def _pairs(rows: Real) -> Real:
    """The product of each row with itself and each later one."""
    return np.concatenate([row * rows[index:] for index, row in enumerate(rows)])
