"""The explanations that `interpret(style="tutorial")` adds to the journal sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.families import effect_scales
from logitstat.families.effect_scales import EffectScale
from logitstat.utils.formatting import format_confidence_level, format_journal_ratio

MEASURE_DEFINITIONS = frozendict(
    {
        effect_scales.ODDS_RATIO: (
            "The odds of an event are its probability divided by the probability of no event: a probability "
            "of 20% is odds of 0.25. An odds ratio (OR) divides the odds in one group by the odds in "
            "another. It is not a ratio of probabilities, and is farther from 1 than that ratio unless the "
            "event is rare."
        ),
        effect_scales.RELATIVE_RISK_RATIO: (
            "The odds of a class versus the base class are the ratio of their probabilities. A relative "
            "risk ratio (RRR) divides these odds in one group by those in another. A class can have an "
            "RRR above 1 and still become less probable."
        ),
        effect_scales.RISK_RATIO: (
            "A risk ratio (RR) divides the probability of the event in one group by that in another."
        ),
        effect_scales.RATE_RATIO: (
            "A rate ratio (IRR) divides the expected count in one group by that in another."
        ),
        effect_scales.HAZARD_RATIO: (
            "A hazard ratio (HR) divides the instantaneous event rate in one group by that in another."
        ),
        effect_scales.RISK_DIFFERENCE: (
            "A risk difference is the probability of the event in one group minus that in another."
        ),
        effect_scales.MEAN_DIFFERENCE: "Each estimate compares the mean outcome of two groups.",
        effect_scales.COEFFICIENT: (
            "The coefficients of this model are on a latent scale, so only their signs have a direct meaning."
        ),
    }
)
MARGINAL_EFFECT_DEFINITION = (
    "An average marginal effect is the change in the prediction, averaged over the rows of the data."
)
GEOMETRIC_MEAN_DEFINITION = (
    "The outcome is a logarithm, so each estimate is a ratio of geometric means, given as a percentage."
)


def explain_terms(estimate: Estimate, alpha: float, has_averages: bool, is_logged: bool) -> Iterator[str]:
    """Yield the opening paragraphs, which define the terms that the sentences use."""
    definition = GEOMETRIC_MEAN_DEFINITION if is_logged else MEASURE_DEFINITIONS[estimate.effect_scale]
    yield f"{definition} {MARGINAL_EFFECT_DEFINITION}" if has_averages else definition
    yield (
        "An adjusted estimate compares rows that have equal values of the other variables. It describes an "
        "association; the model alone does not show that one variable causes another."
    )
    if estimate.has_covariance:
        level = format_confidence_level(alpha)
        yield (
            f"A {level} confidence interval (CI) comes from a method that includes the true value in {level} "
            "of samples, if the model is correct. A p-value is the probability of an estimate at least this "
            "far from no association, if there were none."
        )


def explain_effect(scale: EffectScale, statistics: Sequence[float], reverse_subject: str) -> Iterator[str]:
    """`statistics` starts with the estimate and its limits, on the inference scale."""
    value, lower, upper = statistics[:3]
    if scale.is_ratio and value < 0:
        ratio, _ = format_journal_ratio(*np.exp([-value, -upper, -lower]))
        yield f"Equivalently, {reverse_subject} is associated with {ratio} times the {scale.quantity}."
    if lower <= 0 <= upper:
        yield "The interval includes no association, so the data are compatible with either direction."
