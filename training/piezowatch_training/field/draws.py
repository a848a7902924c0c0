"""Random values from the field's ranges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Span = tuple[float, float]

TRAINING_MARGIN = 0.07


@dataclass(frozen=True)
class Draws:
    """Each range is widened at both ends by `margin` of its width, so that a model holds somewhat beyond it."""

    rng: np.random.Generator
    margin: float = 0.0

    def many(self, span: Span, shape: Any) -> NDArray[np.float64]:
        return np.asarray(span[0] + (span[1] - span[0]) * self.rng.uniform(-self.margin, 1 + self.margin, shape))

    def even(self, span: Span) -> float:
        return float(self.many(span, ()))

    def sizes(self, span: Span, shape: Any) -> NDArray[np.float64]:
        """For sizes, which must stay positive. Halfway between an even draw and one that is even in the logarithm."""
        drawn = self.many((math.sqrt(span[0]), math.sqrt(span[1])), shape)
        return np.maximum(drawn, 0.8 * math.sqrt(span[0])) ** 2

    def size(self, span: Span) -> float:
        return float(self.sizes(span, ()))

    def ratio(self, least: float, most: float) -> float:
        """Even in the logarithm, with no margin."""
        return math.exp(self.rng.uniform(math.log(least), math.log(most)))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def one_of(self, choices: Sequence[T], shares: Sequence[float] | None = None) -> T:
        return choices[self.rng.choice(len(choices), p=shares)]
