"""Error messages that name the column and the value behind a numerical failure."""

import numpy as np

from logitstat.linalg.block import Block
from logitstat.solvers.problem import Problem
from logitstat.utils.formatting import format_value
from logitstat.utils.typing import Array

MIN_EXTREME_CONTRIBUTION = 30  # to the linear predictor; a logit probability then rounds to about 1


def describe_extreme_value(problem: Problem, params: Array | None) -> str:
    """Return sentences on the value that contributes most to a linear predictor, or "" if none is extreme.

    `params` is in design coordinates. If it is None, the largest value is described.
    """
    summaries = np.array(problem.source.map_reduce(_summarize_columns, problem.column_count))
    minima, maxima = summaries[:, 0].min(axis=0), summaries[:, 2].max(axis=0)
    medians = np.median(summaries[:, 1], axis=0)
    extremes = np.where(maxima - medians >= medians - minima, maxima, minima)
    if params is None:
        index = int(np.abs(extremes).argmax())
    else:
        coefficients = params[: problem.family.equation_count * problem.column_count]
        slopes = np.append(np.abs(coefficients).reshape(-1, problem.column_count).max(axis=0), 1.0)
        contributions = np.nan_to_num(slopes * np.abs(extremes - medians))
        # An indicator's coefficient is large only because it cancels the extreme value of another column.
        contributions[np.maximum(maxima, -minima) <= 1] = 0.0
        index = int(contributions.argmax())
        if contributions[index] < MIN_EXTREME_CONTRIBUTION:
            return ""
    names = problem.column_names
    subject = f"Column {names[index] if index < len(names) else index}"
    return (
        f" {'The offset' if index == problem.column_count else subject} has the extreme value "
        f"{format_value(extremes[index])} (median {format_value(medians[index])}). If that value is a code "
        "for missing data, replace it with NaN; otherwise cap or transform the column."
    )


def _summarize_columns(block: Block) -> list[Array]:
    """Return the minimum, median and maximum, `(3, column_count + 1)`, with the offset last."""
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    values = np.vstack([block.to_dense(), offset])
    medians = np.quantile(values, 0.5, axis=1, method="inverted_cdf", weights=block.weights)
    return [np.array([values.min(axis=1), medians, values.max(axis=1)])]
