"""The change of wave speed between two recordings of one path, by stretching one onto the other.

If every wave is faster by a factor, the record shrinks by it. A late trigger moves all of it alike. Both are fitted by
Gauss-Newton steps from a guess, many frames at once, and a frame that the guess does not suit is searched for.
Gain, polarity, offset and sampling drop out. So does a tilt of the spectrum, since the pulse itself does not stretch.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol.frame import Frame
from piezowatch.waveform.span import Filtered, Floats, Span, fast_size, grid

WIDEST = math.log(1.35)
MOST_STEPS = 8
SETTLED = 0.1  # radians: after a step this small, what remains is a hundredth of it
DOUBTFUL = 0.3  # a residual that may come of a slipped cycle
CLEARLY_BETTER = 0.5  # of the power left unexplained


class Template(NamedTuple):
    """A trace, ready for others to be fitted to it.

    `basis` is orthonormal: the trace, and what a tilt, a stretch and a delay each add to those before. `terms` turn
    the last two into a stretch and a delay, and end with how much a delay has to explain to be believed.
    """

    basis: Floats
    terms: tuple[float, ...]


def templates_of(traces: Floats, span: Span) -> list[Template]:
    times, _ = grid(span)
    size = fast_size(1.5 * times.size)
    spectra = np.fft.rfft(traces, size)
    omega = 2 * np.pi * np.fft.rfftfreq(size, times[1] - times[0])
    filters = np.array([omega, 1j * omega, np.full(omega.size, 1j)])
    tilts, slopes, turned = np.fft.irfft(filters[:, None] * spectra)[:, :, : times.size]
    bases, mix = np.linalg.qr(np.stack([traces, tilts, times * slopes + traces / 2, slopes], axis=2))
    signs = np.copysign(1, np.diagonal(mix, axis1=1, axis2=2))[:, :, None]
    mix *= signs / np.abs(mix[:, :1, :1])
    # In a short, narrow-band record, much else looks like a delay. In a long coda nothing does.
    cells = _extent(traces**2 + turned**2) * _extent(np.abs(spectra) ** 2) / size
    terms = np.transpose([mix[:, 2, 2], mix[:, 2, 3], mix[:, 3, 3], np.minimum(2, 10 / cells) * span.steady]).tolist()
    return [
        Template(basis.astype(np.float32, order="C"), tuple(each))
        for basis, each in zip(bases.mT * signs, terms, strict=True)
    ]


def _extent(power: NDArray[np.floating]) -> NDArray[np.float64]:
    """Over how many values each row is spread."""
    return np.asarray(power.sum(axis=1) ** 2 / (power * power).sum(axis=1))


class Fit(NamedTuple):
    """`stretch` is the log of the ratio of speeds. `residual` is the share of the frame's RMS that is left over.

    `trace` is the frame on its template's time axis, at unit length, and `level` is that length in counts, which is
    negative if the polarity is reversed.
    """

    stretch: float
    delay_s: float
    residual: float
    level: float
    trace: Floats


def trace_of(frame: Frame, span: Span) -> Fit:
    """The frame as it stands."""
    times, weights = grid(span)
    trace = Filtered([frame], span).at(np.zeros(1, np.intp), times[None])[0] * weights
    level = float(np.linalg.norm(trace))
    return Fit(0.0, 0.0, 0.0, level, trace / np.float32(max(level, 1e-30)))


def fit(frames: Sequence[Frame], span: Span, templates: Sequence[Template], guesses: Sequence[float]) -> list[Fit]:
    """Each frame to its own template, from its own guess of the stretch. No frame's fit depends on the others."""
    alike = defaultdict(list)
    for place, frame in enumerate(frames):
        alike[frame.sample_rate_hz, frame.pretrigger_samples, frame.samples.size].append(place)
    if len(alike) != 1:
        found: dict[int, Fit] = {}
        for places in alike.values():
            some = fit([frames[p] for p in places], span, [templates[p] for p in places], [guesses[p] for p in places])
            found.update(zip(places, some, strict=True))
        return [found[place] for place in range(len(frames))]
    filtered, rows = Filtered(frames, span), np.arange(len(frames))
    starts = np.zeros((len(frames), 3))
    starts[:, 0] = guesses
    fits = _refined(filtered, span, rows, templates, starts)
    for row, guessed in enumerate(fits):
        if guessed.residual > DOUBTFUL:
            fits[row] = _searched(filtered, span, row, templates[row], guessed)
    return fits


def _refined(
    filtered: Filtered, span: Span, rows: NDArray[np.intp], templates: Sequence[Template], starts: NDArray[np.float64]
) -> list[Fit]:
    """`starts` has a stretch, a delay, and whether the delay is free. It is set free where that clearly helps."""
    times, weights = grid(span)
    bases = np.array([template.basis for template in templates])
    terms = np.array([template.terms for template in templates])
    stretch, delay, free = starts[:, 0], starts[:, 1], starts[:, 2] > 0
    places = np.arange(len(rows))
    fits: dict[int, Fit] = {}
    for steps_left in range(MOST_STEPS)[::-1]:
        scale = np.exp(-stretch)
        traces = filtered.at(rows, scale[:, None] * times + delay[:, None])
        traces *= weights
        parts = (bases @ traces[:, :, None])[:, :, 0].astype(np.float64)
        power = np.einsum("ij,ij->i", traces, traces) + 1e-36
        level = np.copysign(np.sqrt(power), parts[:, 0])
        parts /= level[:, None]
        left = np.maximum(1 - np.einsum("ij,ij->i", parts, parts), 0)
        _, _, stretched, delayed = parts.T
        per_stretch, shared, per_delay, doubt = terms.T
        free = free | (delayed * delayed > doubt * left)
        lead = free * delayed / per_delay
        moved = stretched * stretched + free * delayed * delayed
        stretch = np.minimum(np.maximum(stretch + (stretched - shared * lead) / per_stretch, -WIDEST), WIDEST)
        delay = delay - lead * scale
        done = moved < (SETTLED**2 if steps_left else math.inf)
        if done.any():
            residual = np.sqrt(left + ~free * delayed * delayed + np.where(moved < SETTLED**2, 0, moved))
            columns = (stretch[done].tolist(), delay[done].tolist(), residual[done].tolist(), level[done].tolist())
            units = traces[done] / level[done, None].astype(np.float32)
            fits.update(zip(places[done].tolist(), map(Fit, *columns, units), strict=True))
            if done.all():
                break
            going = ~done
            places, rows, bases, terms = places[going], rows[going], bases[going], terms[going]
            stretch, delay, free = stretch[going], delay[going], free[going]
    return [fits[place] for place in range(len(fits))]


def _searched(filtered: Filtered, span: Span, row: int, template: Template, guessed: Fit) -> Fit:
    """On a logarithmic time axis a stretch is a plain shift, which a cross-correlation finds for each trial delay."""
    times, weights = grid(span)
    step_s, trace = times[1] - times[0], template.basis[0]
    size = fast_size(2 * times.size)
    spectrum = np.fft.rfft(trace, size)
    here = filtered.at(np.array([row]), times[None])[0] * weights
    lag = int(np.fft.irfft(np.fft.rfft(here, size) * spectrum.conj(), 4 * size).argmax())
    lag_s = ((lag + 2 * size) % (4 * size) - 2 * size) * step_s / 4
    cycle_s = size * step_s / max(1, int(np.abs(spectrum).argmax()))
    delays = np.array([0, lag_s, -cycle_s / 3, cycle_s / 3])

    step = step_s / times[-1] / 1.5
    logs = np.exp(np.arange(math.log(max(times[0], times[-1] / 30)), math.log(times[-1]), step))
    reach = min(math.ceil(WIDEST / step), logs.size)
    fine_times = times[0] + np.arange(4 * size) * step_s / 4
    then = np.interp(logs, fine_times, np.fft.irfft(spectrum, 4 * size)) * np.sqrt(logs)
    now = filtered.at(np.full(delays.size, row), logs + delays[:, None]) * np.sqrt(logs)
    size = fast_size(logs.size + reach)
    likeness = np.fft.irfft(np.fft.rfft(then, size) * np.fft.rfft(now, size).conj(), size)
    likeness = np.roll(likeness, reach, axis=1)[:, : 2 * reach + 1]
    shifts = np.append(likeness.argmax(axis=1), likeness[0].argmin())
    starts = np.transpose([(shifts - reach) * step, np.append(delays, 0), np.append(delays != 0, False)])
    found = _refined(filtered, span, np.full(len(starts), row), [template] * len(starts), starts)
    return min([guessed, *found], key=partial(_unlikeliness, span))


def _unlikeliness(span: Span, found: Fit) -> float:
    """Half a cycle's slip looks much like swapped wires or a late trigger, and is the likeliest of the three."""
    return found.residual**2 / CLEARLY_BETTER ** ((span.steady and found.delay_s != 0) + (found.level < 0))
