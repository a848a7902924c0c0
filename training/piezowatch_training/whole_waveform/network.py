"""The network: an encoder that reads one frame, a head that weighs it against the baseline, and a painter.

The painter redraws the waveform from the estimate and a few numbers for the installation. It has only ever drawn
porous layers, so what it cannot redraw is not one: that is the misfit, and it knows nothing of any particular defect.
"""

from dataclasses import dataclass
from typing import Any

import keras
from keras import layers, ops

from piezowatch.assessment.waveform_rows import BASELINE_EXTRAS, FRAME_EXTRAS

SIGNATURE = 32
LATENT = 18


@dataclass(frozen=True)
class Shape:
    width: int = 192
    encoder_blocks: int = 3
    head_blocks: int = 2
    painter_blocks: int = 1


class Parts:
    """The trainable models, and the one model that the gateway runs."""

    def __init__(self, samples: int, shape: Shape) -> None:
        self.samples = samples
        self.encoder = _encoder(samples, shape)
        self.head = _head(shape)
        self.painter = _painter(samples, shape)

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
        drawn, log_expected = self.painter([latent, frame[:, self.samples : self.samples + 1]])
        residual = residual_of(frame[:, : self.samples], drawn) * ops.exp(-log_expected)
        outputs = [answers[:, :2], ops.exp(answers[:, 2:4]), answers[:, 4:], residual, signature]
        return keras.Model(row, ops.concatenate(outputs, axis=1))


def residual_of(window: Any, drawn: Any) -> Any:
    """The RMS difference, in whichever polarity fits better."""
    same, opposite = (ops.mean(ops.square(gap), axis=1, keepdims=True) for gap in (window - drawn, window + drawn))
    return ops.sqrt(ops.minimum(same, opposite))


def _encoder(samples: int, shape: Shape) -> Any:
    frame = keras.Input((samples + FRAME_EXTRAS,))
    window, extras = frame[:, :samples], frame[:, samples:]
    # Products of pairs of filters are blind to polarity, and vary far more slowly with delay than samples do.
    first, second = (layers.Dense(2 * shape.width, use_bias=False)(window) for _ in range(2))
    hidden = layers.Dense(shape.width)(ops.concatenate([first * second, extras], axis=1))
    hidden = _blocks(hidden, shape.encoder_blocks)
    return keras.Model(frame, [hidden, layers.Dense(SIGNATURE)(hidden)])


def _head(shape: Shape) -> Any:
    inputs = [keras.Input((size,)) for size in (shape.width, SIGNATURE, BASELINE_EXTRAS, SIGNATURE)]
    hidden, signature, context, baseline = inputs
    change = (signature - baseline) * context[:, :1]
    hidden = _blocks(hidden + layers.Dense(shape.width)(ops.concatenate([change, context], axis=1)), shape.head_blocks)
    outputs = layers.Dense(7 + LATENT, kernel_initializer=keras.initializers.RandomNormal(stddev=0.003))(hidden)
    # Each output is scaled to its own size, so that one learning rate suits them all.
    answers = outputs[:, :7] * ops.array([0.2, 0.2, 1, 1, 4, 0.5, 0.5]) + ops.array([0.4, 0.5, -2, -2, 0, 0, 0])
    return keras.Model(inputs, [answers, ops.concatenate([4 * answers[:, :2], outputs[:, 7:]], axis=1)])


def _painter(samples: int, shape: Shape) -> Any:
    latent, noise = keras.Input((2 + LATENT,)), keras.Input((1,))
    hidden = _blocks(layers.Dense(shape.width, activation="silu")(latent), shape.painter_blocks)
    drawn = layers.Dense(samples)(layers.Dense(shape.width, activation="silu")(hidden))
    # How large a residual is usual follows from the damage and the noise alone, so an odd frame cannot excuse itself.
    known = ops.stop_gradient(ops.concatenate([latent[:, :2], noise], axis=1))
    log_expected = layers.Dense(1)(layers.Dense(16, activation="tanh")(known)) - 2
    return keras.Model([latent, noise], [drawn, log_expected])


def _blocks(hidden: Any, count: int) -> Any:
    width = hidden.shape[1]
    for _ in range(count):
        inner = layers.Dense(width, activation="silu")(hidden)
        hidden += layers.Dense(width, kernel_initializer=keras.initializers.VarianceScaling(0.1))(inner)
    return hidden
