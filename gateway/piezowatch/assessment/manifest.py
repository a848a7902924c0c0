"""What a bundle says about itself, in `manifest.json`."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from piezowatch.alarms.rules import Rules, Threshold
from piezowatch.assessment.estimator import ValidRange
from piezowatch.assessment.two_feature import TwoFeatureRecipe
from piezowatch.assessment.whole_waveform import WaveformRecipe
from piezowatch.protocol.codec import Name

FORMAT = 1

Recipe = TwoFeatureRecipe | WaveformRecipe


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    warning: Threshold
    critical: Threshold

    def rules(self) -> Rules:
        """The alarm rules of a site that sets none of its own."""
        return Rules(warning=self.warning, critical=self.critical)


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """`structure`, `provenance` and `accuracy` are for people and the lab: no result depends on them.

    `structure` is the structure file that the model was trained for. `sha256` holds the digests of the bundle's
    other files, and is filled in by `write_bundle`.
    """

    format: int = FORMAT
    name: Name
    gate_s: Annotated[float, Meta(ge=0, le=1)]
    valid_range: ValidRange
    thresholds: Thresholds
    accuracy: dict[str, Any] = {}
    provenance: dict[str, Any] = {}
    structure: dict[str, Any] = {}
    sha256: dict[str, str] = {}
    recipe: Recipe
