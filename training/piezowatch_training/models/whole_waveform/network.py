"""The network: an encoder that reads one frame, a head that weighs it against the baseline, and a painter.

The painter redraws the waveform from the estimate and a few numbers for the installation. It has only ever drawn
porous layers, so what it cannot redraw is not one: that is the misfit, and it knows nothing of any particular defect.
"""

from typing import Any

import keras
from keras import layers, ops

from piezowatch.assessment.waveform_rows import BASELINE_EXTRAS, FRAME_EXTRAS

WIDTH, CHANNELS = 192, 48
SIGNATURE = 32
"""Numbers that stand for a baseline."""
LATENT, STROKES = 8, 6
"""The painter's freedom: numbers beyond porosity, depth and bond, and waveforms that it may mix."""


class Parts:
    """The trainable models, and the one model that the gateway runs."""

    def __init__(self, samples: int) -> None:
        self.samples = samples
        self.encoder = _encoder(samples)
        self.head = _head()
        self.painter = _painter(samples)

    @property
    def weights(self) -> list[Any]:
        return [weight.value for part in (self.encoder, self.head, self.painter) for weight in part.trainable_weights]

    def exported(self) -> Any:
        """Its rows are laid out as `waveform_rows` says."""
        columns = self.samples + FRAME_EXTRAS
        row = keras.Input((columns + BASELINE_EXTRAS + SIGNATURE,))
        frame, context, baseline = row[:, :columns], row[:, columns:-SIGNATURE], row[:, -SIGNATURE:]
        hidden, signature = self.encoder(frame)
        answers, latent = self.head([hidden, signature, context, baseline])
        drawn, log_expected = self.painter([latent, frame])
        residual = residual_of(frame[:, : self.samples], drawn) * ops.exp(-log_expected)
        outputs = [answers[:, :2], ops.exp(answers[:, 2:4]), answers[:, 4:], residual, signature]
        return keras.Model(row, ops.concatenate(outputs, axis=1))


def residual_of(window: Any, drawn: Any) -> Any:
    return ops.sqrt(ops.mean(ops.square(window - drawn), axis=1, keepdims=True))


def _encoder(samples: int) -> Any:
    frame = keras.Input((samples + FRAME_EXTRAS,))
    window, extras = frame[:, :samples], frame[:, samples:]
    # Products of pairs of filters are blind to polarity, and vary far more slowly with delay than samples do.
    steps = layers.Reshape((samples // 4, 4))(window)
    first, second = (layers.Conv1D(CHANNELS, 5, use_bias=False)(steps) for _ in range(2))
    local = layers.Conv1D(CHANNELS, 4, strides=2, activation="silu")(first * second)
    hidden = layers.Dense(WIDTH)(ops.concatenate([layers.Flatten()(local), extras], axis=1))
    hidden = _blocks(hidden, 3)
    return keras.Model(frame, [hidden, layers.Dense(SIGNATURE)(hidden)])


def _head() -> Any:
    inputs = [keras.Input((size,)) for size in (WIDTH, SIGNATURE, BASELINE_EXTRAS, SIGNATURE)]
    hidden, signature, context, baseline = inputs
    change = (signature - baseline) * context[:, :1]
    hidden = _blocks(hidden + layers.Dense(WIDTH)(ops.concatenate([change, context], axis=1)), 2)
    outputs = layers.Dense(7 + LATENT, kernel_initializer=keras.initializers.RandomNormal(stddev=0.003))(hidden)
    # Each output is scaled to its own size, so that one learning rate suits them all.
    answers = outputs[:, :7] * ops.array([0.2, 0.2, 1, 1, 4, 0.5, 0.5]) + ops.array([0.4, 0.5, -2, -2, 0, 0, 0])
    return keras.Model(
        inputs, [answers, ops.concatenate([4 * answers[:, :2], answers[:, 5:6], outputs[:, 7:]], axis=1)]
    )


def _painter(samples: int) -> Any:
    latent, frame = keras.Input((3 + LATENT,)), keras.Input((samples + FRAME_EXTRAS,))
    window, noise = frame[:, :samples], frame[:, samples : samples + 1]
    hidden = _blocks(layers.Dense(WIDTH, activation="silu")(latent), 1)
    hidden = layers.Dense(WIDTH * 2 // 3, activation="silu")(hidden)
    # It paints a few waveforms and takes the best mix of them, which absorbs polarity and small slips in phase.
    strokes: list[Any] = []
    drawn = 0
    for _ in range(STROKES):
        stroke = layers.Dense(samples)(hidden)
        for earlier in strokes:
            stroke -= _along(earlier, stroke)
        strokes.append(stroke * ops.rsqrt(ops.sum(stroke * stroke, axis=1, keepdims=True) + 1e-9))
        drawn += _along(strokes[-1], window)
    # How large a residual is usual follows from damage, bond and noise alone, so an odd frame cannot excuse itself.
    known = ops.stop_gradient(ops.concatenate([latent[:, :3], noise], axis=1))
    log_expected = layers.Dense(1)(layers.Dense(16, activation="tanh")(known)) - 2
    return keras.Model([latent, frame], [drawn, log_expected])


def _along(unit: Any, vector: Any) -> Any:
    return unit * ops.sum(unit * vector, axis=1, keepdims=True)


def _blocks(hidden: Any, count: int) -> Any:
    for _ in range(count):
        inner = layers.Dense(WIDTH, activation="silu")(hidden)
        hidden += layers.Dense(WIDTH, kernel_initializer=keras.initializers.VarianceScaling(0.1))(inner)
    return hidden
