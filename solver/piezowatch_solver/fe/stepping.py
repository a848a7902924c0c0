"""Time stepping by the implicit midpoint rule (Newmark's average acceleration), with its dispersion undone.

With a step of 2/σ the rule answers at q = (σ − s)/(σ + s) exactly as the mesh does at the complex frequency s.
So its response hₙ to one kick gives the true transfer function H(s) = Σ hₙ qⁿ, however long the step is, and the
response to the drive is Σ hₙ gₙ(t), where gₙ is the drive passed n times through q. Steps of a quarter of a period
thus leave no error in time but that of stopping, and all share one factorisation.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.sparse.linalg import splu

from piezowatch_solver.errors import StructureError
from piezowatch_solver.fe.system import System
from piezowatch_solver.physics.forms import Real
from piezowatch_solver.physics.pulses import Drive
from piezowatch_solver.physics.specimen import Record

BLOCK = 24
"""Steps between two looks at whether the waveform has settled, and the length of the taper that ends the sum."""
MAX_STEPS = 12_000


class Stepper:
    def __init__(self, system: System, rate: float) -> None:
        """`rate` is σ, two over the step."""
        self.rate = rate
        self._mass = system.mass * rate
        self._damping = system.damping * rate
        # The matrix is positive in the displacements and negative in the potentials, and so needs no pivoting.
        effective = (self._mass * rate + self._damping + system.stiffness).tocsc()
        self._solve = splu(effective, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve

    def kicked(self, load: Real) -> Iterator[tuple[Real, Real, Real]]:
        """For `load` during the first step: each step's mean position, and its final position and velocity."""
        position, velocity, force = np.zeros_like(load), np.zeros_like(load), load
        while True:
            mean = self._solve(force)
            change = 2 * (mean - position)
            position, velocity = position + change, self.rate * change - velocity
            yield mean, position, velocity
            force = self._mass @ (self.rate * position + velocity) + self._damping @ position


def kernels(drive: Drive, record: Record, rate: float) -> Iterator[Real]:
    """g₀, g₁ … at the record's times, by a Fourier series that is damped so that nothing wraps round."""
    oversampling = math.ceil(max(32 * drive.frequency, 2 * rate) / record.sample_rate)
    samples = 3 * oversampling * record.samples
    period = 3 * record.duration
    s = np.asarray(10 + 2j * np.pi * np.arange(samples // 2 + 1), np.complex128) / period
    undamp = np.exp(s[0].real * record.time) * samples / period
    spectrum, q = drive.laplace(s), (rate - s) / (rate + s)
    while True:
        yield np.fft.irfft(spectrum, samples)[: samples // 3 : oversampling] * undamp
        spectrum = spectrum * q


def taper(count: int) -> Real:
    """Weights for `count` steps. An abrupt end would ring through the whole record."""
    return np.sin(np.pi / 2 * np.minimum(np.arange(count, 0, -1) / (BLOCK + 1), 1)) ** 2


def respond(stepper: Stepper, load: Real, drive: Drive, record: Record, tolerance: float) -> tuple[Real, int]:
    """The last unknown over the record, and the steps taken until more of them changed it by under `tolerance`."""
    omega = 2 * np.pi * drive.frequency
    # A wave of the drive's own frequency needs this many steps to live through the record.
    fewest = record.duration * (stepper.rate + omega**2 / stepper.rate) / 2
    if 3 * fewest > MAX_STEPS:
        raise StructureError("the record is too many periods long for finite elements: give it fewer samples")
    pairs = zip(stepper.kicked(load), kernels(drive, record, stepper.rate), strict=True)
    terms = (mean[-1] * kernel for (mean, _, _), kernel in pairs)
    summed = previous = np.zeros(record.samples)
    for steps in range(BLOCK, MAX_STEPS, BLOCK):
        block = np.array(list(islice(terms, BLOCK)))
        volts = summed + taper(BLOCK) @ block
        if steps > fewest and np.linalg.norm(volts - previous) <= tolerance * np.linalg.norm(volts):
            return volts, steps
        summed, previous = summed + block.sum(axis=0), volts
    raise StructureError(f"the waveform did not settle in {MAX_STEPS:,} steps: give the structure some damping")


def snapshots(stepper: Stepper, load: Real, drive: Drive, record: Record, steps: int, samples: slice) -> Real:
    """All unknowns at these samples of the record, as [sample, unknown], from so many steps."""
    weights = np.array([kernel[samples] for kernel in islice(kernels(drive, record, stepper.rate), steps)])
    states, total = stepper.kicked(load), np.zeros((weights.shape[1], len(load)))
    for block in np.split(weights * taper(steps)[:, None], steps // BLOCK):
        total += block.T @ np.array([mean for mean, _, _ in islice(states, BLOCK)])
    return total
