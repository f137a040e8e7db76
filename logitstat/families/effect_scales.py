"""Names and back-transforms of the scales on which effects are reported."""

from dataclasses import dataclass

import numpy as np

from logitstat.utils.typing import Array


@dataclass(frozen=True)
class EffectScale:
    """An effect measure.

    Attributes
    ----------
    name, abbreviation
        The measure in text and in table headers, such as "odds ratio" and "OR".
    quantity
        What the measure compares, such as "odds".
    is_ratio
        Whether inference is done on the logarithm of the measure.
    """

    name: str
    abbreviation: str
    quantity: str
    is_ratio: bool

    def back_transform(self, values: Array) -> Array:
        """Map values from the inference scale to the reporting scale."""
        return np.exp(values) if self.is_ratio else values


ODDS_RATIO = EffectScale("odds ratio", "OR", "odds", is_ratio=True)
RELATIVE_RISK_RATIO = EffectScale("relative risk ratio", "RRR", "odds", is_ratio=True)
RISK_RATIO = EffectScale("risk ratio", "RR", "risk", is_ratio=True)
RATE_RATIO = EffectScale("rate ratio", "IRR", "rate", is_ratio=True)
HAZARD_RATIO = EffectScale("hazard ratio", "HR", "hazard", is_ratio=True)
RISK_DIFFERENCE = EffectScale("risk difference", "RD", "risk", is_ratio=False)
MEAN_DIFFERENCE = EffectScale("mean difference", "MD", "mean", is_ratio=False)
COEFFICIENT = EffectScale("coefficient", "b", "linear predictor", is_ratio=False)
