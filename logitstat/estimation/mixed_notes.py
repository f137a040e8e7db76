"""Notes on the random effects of a mixed model."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from logitstat.estimation.estimate import Estimate
from logitstat.utils.formatting import format_list

MIN_RELIABLE_LEVELS = 10
MIN_LAPLACE_GROUP_SIZE = 10  # binary observations per level, below which the approximation's bias is material
OVERDISPERSION_P_VALUE = 0.01
MAX_DISPERSION = 1.2  # up to this, standard errors are less than 10% too small


def build_mixed_notes(estimate: Estimate) -> Iterator[str]:
    if (mixed := estimate.mixed) is None:
        return
    layout, outcome = estimate.design.random_layout, estimate.design.outcome
    yield from _describe_boundary(estimate)
    for grouping, level_count in zip(layout.groupings, mixed.level_counts, strict=True):
        if level_count < MIN_RELIABLE_LEVELS:
            yield (
                f"{grouping.name} has only {level_count} levels, so its variance tends to be "
                "underestimated, as do the standard errors of variables that are constant within its "
                "levels."
            )
    observation_count = sum(estimate.sample.class_counts)
    has_small_groups = observation_count < MIN_LAPLACE_GROUP_SIZE * max(mixed.level_counts)
    if mixed.node_count == 1 and outcome.kind != "count" and has_small_groups:
        advice = " Omit quadrature_points= to use adaptive quadrature." * (len(layout.names) == 1)
        yield f"With few binary outcomes in each group, the Laplace approximation can be biased.{advice}"
    if outcome.kind == "binary" and estimate.mixed_family.link.probability_bounds:
        yield "The Poisson variance exceeds that of a binary outcome, so the standard errors are too large."
    df = estimate.sample.nobs - estimate.rank
    if (
        mixed.pearson_chi2 > MAX_DISPERSION * df > 0
        and special.chdtrc(df, mixed.pearson_chi2) < OVERDISPERSION_P_VALUE
    ):
        yield (
            f"Given the random effects, the variance of the counts is {mixed.pearson_chi2 / df:.1f} times "
            "the model's, so the standard errors are too small. Add (1 | row), where the column row has a "
            "distinct value in each row, or replace the random terms with clusters= and method='gee'."
        )


def _describe_boundary(estimate: Estimate) -> Iterator[str]:
    layout, factor = estimate.design.random_layout, estimate.mixed_family.compute_factor(estimate.params)
    is_zero = ~factor.any(axis=1)
    for column in np.flatnonzero(is_zero).tolist():
        yield (
            f"The variance of {layout.describe_column(column)} is estimated as 0, the boundary of the "
            "parameter space: the groups differ no more than chance predicts."
        )
    for block in layout.blocks:
        columns = [column for column in block if not is_zero[column]]
        rank = int(factor[block].any(axis=0).sum())
        if rank < len(columns):
            names = format_list((layout.names[column] for column in columns), quote=False)
            sign = "−" * bool(factor[columns[0]] @ factor[columns[1]] < 0)
            relation = (
                f"have an estimated correlation of {sign}1" if len(columns) == 2 else "are linearly dependent"
            )
            yield (
                f"The random effects {names} by {layout.get_group_name(block[0])} {relation}, the boundary "
                "of the parameter space. The data supports a simpler random term."
            )
