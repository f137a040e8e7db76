"""The prior correction of a logistic intercept after sampling on the outcome (King and Zeng 2001)."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.families.glm import GLMFamily
from logitstat.families.links import LogitLink
from logitstat.utils.formatting import format_percent
from logitstat.utils.validation import validate_fraction

_NOTE_PREFIX = "The intercept was adjusted"


def require_binary_logit(estimate: Estimate, task: str) -> int:
    """Return the index of the intercept. Raise DataError unless the model is a binary logit that has one."""
    family, design = estimate.family, estimate.design
    if estimate.mixed:
        raise DataError(f"{task} requires additive log-odds for a new row, which random effects do not give.")
    if not (isinstance(family, GLMFamily) and family.link is LogitLink):
        raise DataError(
            f"{task} requires a model of one event with the logit link, because it relies on additive "
            f"log-odds, but this model is {estimate.model.name}. Use Logit."
        )
    if design.intercept_index is None:
        raise DataError(f"{task} requires a model with an intercept.")
    return design.intercept_index


def compute_sample_event_rate(estimate: Estimate) -> float:
    nonevent_total, event_total = estimate.sample.outcome_totals
    return event_total / (nonevent_total + event_total)


def adjust_intercept(estimate: Estimate, population_event_rate: float) -> Estimate:
    """Add the difference between the population's and the sample's log-odds to the intercept."""
    index = require_binary_logit(estimate, "adjust_intercept()")
    validate_fraction("population_event_rate", population_event_rate)
    sample_rate = compute_sample_event_rate(estimate)
    log_odds_change = logit(population_event_rate) - logit(estimate.population_event_rate or sample_rate)
    shifts = np.zeros(len(estimate.params))
    shifts[index] = log_odds_change / estimate.design.intercept_value

    arrays = dict(estimate.arrays)
    for key, values in arrays.items():
        if key.startswith("profile"):
            arrays[key] = values + shifts
        elif key == "path":  # the first column is the strength
            arrays[key] = values + np.append(0.0, shifts)
        elif key == "p_values":  # the likelihood-ratio test was of the unadjusted intercept
            arrays[key] = np.where(shifts == 0, values, np.nan)
    note = (
        f"{_NOTE_PREFIX} from the sample's event rate ({format_percent(sample_rate)}) to the population's "
        f"({format_percent(population_event_rate)}). The fit statistics are those before the adjustment."
    )
    notes = (*(item for item in estimate.notes if not item.startswith(_NOTE_PREFIX)), note)
    return replace(
        estimate,
        params=estimate.params + shifts,
        population_event_rate=float(population_event_rate),
        arrays=arrays,
        notes=notes,
    )
