"""The parts of tables that describe random effects and working correlations."""

from collections.abc import Iterator

import numpy as np

from logitstat.estimation.estimate import Estimate
from logitstat.families.effect_scales import ODDS_RATIO
from logitstat.inference.fitted_model import DEFAULT_ALPHA, FittedModel
from logitstat.inference.variance_components import (
    compute_icc,
    compute_median_odds_ratio,
    has_icc,
    tabulate_variance_components,
)
from logitstat.report.grid import Grid
from logitstat.solvers.working_correlation import WORKING_CORRELATIONS
from logitstat.utils.formatting import (
    format_confidence_level,
    format_count,
    format_fixed,
    format_interval,
    format_significant,
)


def describe_approximation(node_count: int) -> str:
    """Name the method that integrates over the random effects."""
    if node_count == 1:
        return "the Laplace approximation"
    return f"adaptive Gauss-Hermite quadrature ({node_count} points)"


def format_correlation_lines(estimate: Estimate) -> Iterator[str]:
    """Yield the heading lines of a mixed model or of a GEE fit."""
    if mixed := estimate.mixed:
        pairs = zip(estimate.design.random_layout.groupings, mixed.level_counts, strict=True)
        groups = (f"{grouping.name} ({format_count(count, 'group')})" for grouping, count in pairs)
        yield f"Random effects: {', '.join(groups)}"
        yield f"Estimated by maximum likelihood, with {describe_approximation(mixed.node_count)}"
    if gee := estimate.gee:
        value = f" ({format_fixed(gee.parameters[0], 3)})" if len(gee.parameters) == 1 else ""
        yield f"Estimated by GEE; working correlation: {WORKING_CORRELATIONS[gee.correlation].title}{value}"
        if not estimate.is_robust:
            yield "Standard errors: model-based, valid only if the working correlation is correct"


def list_variance_components(estimate: Estimate) -> dict[str, float]:
    """Return each standard deviation and correlation by its label. Empty without random effects."""
    if estimate.mixed is None:
        return {}
    table = tabulate_variance_components(estimate, DEFAULT_ALPHA)
    components = {}
    for row in table.itertuples():
        if np.isnan(row.std_dev):
            components[f"{row.group}: {row.term}"] = row.correlation
        else:
            components[f"{row.group}: SD({row.term})"] = row.std_dev
    return components


def build_correlation_grids(fitted: FittedModel, alpha: float) -> list[Grid]:
    """Return the grids that follow the coefficients in the summary of a mixed model or of a GEE fit."""
    estimate, statistics = fitted.estimate, fitted.fit_statistics
    if (gee := estimate.gee) and not estimate.pooling:
        return [
            Grid((), [["QIC", format_fixed(gee.qic), f"Dispersion {format_fixed(gee.dispersion, 3)}"]], "lrl")
        ]
    if estimate.mixed is None:
        return []
    intervals = tabulate_variance_components(estimate, alpha)[["ci_lower", "ci_upper"]].to_numpy()
    component_rows = [
        [
            label,
            format_significant(value),
            format_interval(*map(format_significant, interval)) if np.isfinite(interval).all() else "",
        ]
        for (label, value), interval in zip(
            list_variance_components(estimate).items(), intervals, strict=True
        )
    ]
    criteria = f"AIC {format_fixed(statistics.aic)}   BIC {format_fixed(statistics.bic)}"
    statistic_rows = [] if estimate.pooling else [["Log-likelihood", format_fixed(statistics.llf), criteria]]
    if has_icc(estimate):
        ratio = ""
        if estimate.effect_scale == ODDS_RATIO:
            ratio = f"Median odds ratio {format_significant(compute_median_odds_ratio(estimate), 3)}"
        statistic_rows.append(["Latent ICC", format_fixed(compute_icc(estimate), 3), ratio])
    return [
        Grid(["Random effect", "Estimate", f"{format_confidence_level(alpha)} CI"], component_rows, "ldl"),
        *([Grid((), statistic_rows, "lrl")] if statistic_rows else []),
    ]
