"""The outcome, trials and weights of any frame, read with the roles of a fitted Design."""

from collections.abc import Iterable

import numpy as np

from logitstat.dataset.filtering import read_weights
from logitstat.dataset.training_rows import validate_event_counts
from logitstat.formula.design import Design
from logitstat.formula.expressions import evaluate_factor
from logitstat.frames.frame import Frame
from logitstat.utils.typing import Array


def read_outcome_values(design: Design, frame: Frame) -> Array:
    """Return each row's class index or number, `(row_count,)`, with NaN where it is missing."""
    column = evaluate_factor(design.roles["outcome"], frame, design.functions)
    y = design.outcome.encode_column(column).astype(float)
    if design.outcome.labels:
        y[y < 0] = np.nan
    return y


def read_trial_counts(design: Design, frame: Frame, event_counts: Array) -> tuple[Array, Array]:
    """Return the validated `event_counts`, and the trials."""
    factor = design.roles["trials"]
    trials = read_weights("trials", factor, frame)
    return validate_event_counts(design.outcome.name, factor.name, event_counts, trials), trials


def read_available_weights(design: Design, frame: Frame, roles: Iterable[str]) -> dict[str, Array]:
    """Return the weights of each of `roles` that the model has, if `frame` has its column."""
    return {
        role: read_weights(role, design.roles[role], frame)
        for role in roles
        if role in design.roles and design.roles[role].info.columns[0] in frame.names
    }
