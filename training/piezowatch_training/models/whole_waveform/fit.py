"""The loss and the training loop."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from piezowatch_training.models.whole_waveform.examples import Corpus, Examples
from piezowatch_training.models.whole_waveform.network import Parts, residual_of
from piezowatch_training.models.whole_waveform.soap import Soap
from piezowatch_training.sweeps.sweep import STATES

BATCH = 192
"""Installations in a step."""
ROUND = 32
"""Steps whose examples are made together."""
RATE, DECAY = 4e-3, 0.1
OBSERVE_EVERY, TURN_EVERY = 3, 30


def forward(parts: Parts, batch: Examples) -> tuple[Any, Any, Any, Any]:
    """Each frame's window, answers, redrawn window and expected residual. A baseline is encoded once for all."""
    hidden, signature = (_by_state(x) for x in parts.encoder(_flat(batch.frames)))
    baseline = tf.repeat(signature[:, 0], STATES, axis=0)
    answers, latent = parts.head([_flat(hidden[:, 1:]), _flat(signature[:, 1:]), _flat(batch.context), baseline])
    frames = _flat(batch.frames[:, 1:])
    drawn, log_expected = parts.painter([latent, frames])
    return frames[:, : parts.samples], answers, drawn, log_expected


def loss_of(parts: Parts, batch: Examples) -> Any:
    window, answers, drawn, log_expected = forward(parts, batch)
    truth = _flat(batch.truth)
    damaged = tf.cast(truth[:, 1:2] > 0, tf.float32)
    error = tf.abs(answers[:, :2] - tf.minimum(truth[:, :2], 1.5))
    log_spread = tf.maximum(answers[:, 2:4], -8.0)
    # An error counts against the square root of its expected size: hopeless frames, such as those of a barely
    # damaged surface, then take no effort from the rest. The spread itself is fitted as a Laplace distribution's.
    accuracy = error * tf.stop_gradient(tf.exp(-0.5 * log_spread)) * 14
    honesty = tf.stop_gradient(error) * tf.exp(-log_spread) + tf.abs(answers[:, 2:4] + 8) - 8
    detection = tf.nn.sigmoid_cross_entropy_with_logits(damaged, answers[:, 4:5])
    coupling = tf.sqrt(tf.square(answers[:, 5:7] - truth[:, 2:]) + 0.05**2)
    painting = tf.sqrt(tf.reduce_mean(tf.square(drawn - _flat(batch.clean)), axis=1) + 1e-6)
    usual = tf.square(log_expected - tf.stop_gradient(tf.math.log(residual_of(window, drawn))))
    terms = damaged * (accuracy + 0.15 * honesty), 0.5 * detection, 4 * coupling, 6 * painting, 0.1 * usual
    return tf.add_n([tf.reduce_mean(term) for term in terms])


def fit(corpus: Corpus, steps: int, seed: int, folder: Path) -> tuple[Any, list[float]]:
    """The model to export, and the mean loss of each round. Progress is kept in `folder`, for a stopped run."""
    keras.utils.set_random_seed(seed)
    parts = Parts(corpus.window.samples)
    optimiser = Soap(parts.weights, DECAY)

    @tf.function  # type: ignore[untyped-decorator]
    def step(batch: Examples, rate: Any, observe: bool) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(parts, batch)
        gradients, _ = tf.clip_by_global_norm(tape.gradient(loss, parts.weights), 5.0)
        optimiser.apply(gradients, rate, observe)
        return loss

    turn = tf.function(optimiser.turn)
    progress = folder / f"progress-{len(corpus)}-{steps}.npz"
    losses = _restore(progress, optimiser.state)
    bar = tqdm(total=steps, initial=min(steps, len(losses) * ROUND), desc="Training", unit="step")
    with bar, threadpool_limits(1):
        for first in range(len(losses) * ROUND, steps, ROUND):
            numbers, total = range(first, min(first + ROUND, steps)), 0.0
            for done, batch in zip(numbers, _batches(corpus, len(numbers), [seed, first, 0, 0, 1]), strict=True):
                warming = done < 100
                rate = RATE * min((done + 1) / 100, 1.0, (steps - done) / (0.8 * steps))
                total += float(step(batch, tf.constant(rate), warming or done % OBSERVE_EVERY == 0))
                if done % (5 if warming else TURN_EVERY) == 0:
                    turn()
                bar.update()
            losses.append(total / len(numbers))
            if len(losses) % 25 == 0 or numbers.stop == steps:
                _save(progress, optimiser.state, losses)
    return parts.exported(), losses


def _batches(corpus: Corpus, count: int, seed: list[int]) -> Iterator[Examples]:
    """A round's examples are made together, which spreads the cost of resampling for each stretch."""
    rng = np.random.default_rng(seed)
    examples = corpus.examples(np.resize(rng.permutation(len(corpus)), count * BATCH), rng)
    for first in range(0, count * BATCH, BATCH):
        yield Examples(*(array[first : first + BATCH] for array in examples))


def _save(file: Path, variables: Sequence[Any], losses: list[float]) -> None:
    unfinished = file.with_name("unfinished.npz")
    np.savez(unfinished, losses, *(variable.numpy() for variable in variables))
    unfinished.replace(file)


def _restore(file: Path, variables: Sequence[Any]) -> list[float]:
    if not file.exists():
        return []
    with np.load(file) as saved:
        losses, *values = saved.values()
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    return list(map(float, losses))


def _flat(tensor: Any) -> Any:
    return tf.reshape(tensor, (-1, tensor.shape[-1]))


def _by_state(tensor: Any) -> Any:
    return tf.reshape(tensor, (-1, STATES + 1, tensor.shape[-1]))
