"""The model comparison table, with one column for each model."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.families.distributions import PoissonDistribution
from logitstat.inference.fit_statistics import compute_r_squared
from logitstat.inference.fitted_model import FittedModel
from logitstat.report.clustered import list_variance_components
from logitstat.report.effect_cells import describe_abbreviations, format_effect_heading
from logitstat.report.effect_notes import explain_estimates
from logitstat.report.effect_table import EffectLayout
from logitstat.report.grid import Grid
from logitstat.report.heading import format_formula, format_method_lines, format_outcome_line
from logitstat.report.ratio_comparison import build_ratio_comparison
from logitstat.report.summary import format_estimate_cells
from logitstat.report.table import Table
from logitstat.utils.formatting import (
    format_fixed,
    format_significant,
    format_weighted_count,
    format_with_interval,
)

STATISTIC_FORMATTERS: frozendict[str, Callable[[float], str]] = frozendict(
    {
        "Observations": format_weighted_count,
        "Log-likelihood": format_fixed,
        "Penalized log-likelihood": format_fixed,
        "AIC": format_fixed,
        "BIC": format_fixed,
        "QIC": format_fixed,
        "McFadden R²": partial(format_fixed, decimals=3),
        "R²": partial(format_fixed, decimals=3),
    }
)


def build_comparison_table(
    models: Sequence[FittedModel],
    names: Sequence[str],
    has_same_rows: bool | None,
    row_labels: Sequence[Mapping[str, str]],
) -> Table:
    """Compare coefficients. `row_labels` has, for each model, the text of each coefficient to show.

    `has_same_rows` is None if some model has no rows in memory to compare.
    """
    cells = [
        {name: cell for name, cell in _format_coefficients(fitted).items() if name in texts}
        for fitted, texts in zip(models, row_labels, strict=True)
    ]
    components = [list_variance_components(fitted.estimate) for fitted in models]
    component_cells = [
        {name: format_significant(value) for name, value in item.items()} for item in components
    ]
    terms = list(dict.fromkeys(term for model_cells in cells + component_cells for term in model_cells))
    cells = [first | second for first, second in zip(cells, component_cells, strict=True)]
    statistics, statistic_rows = _tabulate_statistics(models)
    texts = ChainMap(*map(dict, row_labels))
    rows = [[texts.get(term, term), *(model_cells.get(term, "") for model_cells in cells)] for term in terms]
    rows += statistic_rows
    coefficients = [
        dict(zip(fitted.estimate.full_names, fitted.coefficients.value, strict=True)) | values
        for fitted, values in zip(models, components, strict=True)
    ]
    frame = pd.concat([pd.DataFrame(coefficients, columns=terms, dtype=float).T, statistics]).set_axis(
        names, axis=1
    )
    notes = [
        "Coefficients, with standard errors in parentheses.",
        *_build_notes([fitted.estimate for fitted in models], names, has_same_rows),
    ]
    frame.attrs["notes"] = notes
    return Table("Model comparison", [Grid(["", *names], rows, "l" + "r" * len(names))], frame, notes=notes)


def build_ratio_comparison_table(
    models: Sequence[FittedModel],
    names: Sequence[str],
    has_same_rows: bool | None,
    layouts: Sequence[EffectLayout],
) -> Table:
    rows, indented_rows, frame, forest = build_ratio_comparison(layouts, names)
    statistics, statistic_rows = _tabulate_statistics(models)
    frame = pd.concat([frame, statistics.set_axis(names, axis=1)])
    headings = [format_effect_heading(layout.effects.measure, layout.effects.alpha) for layout in layouts]
    header = ["Variable", *(f"{name}\n{heading}" for name, heading in zip(names, headings, strict=True))]
    sentences = [describe_abbreviations(layout.effects.measure) for layout in layouts]
    sentences += ["Each estimate is adjusted for all other variables of its model."]
    frame.attrs["notes"] = notes = [
        " ".join(dict.fromkeys(sentences)),
        *_build_notes([fitted.estimate for fitted in models], names, has_same_rows),
        *dict.fromkeys(note for layout in layouts for note in explain_estimates(layout.effects)),
    ]
    grid = Grid(header, rows + statistic_rows, "l" + "r" * len(names), indented=indented_rows)
    return Table("Model comparison", [grid], frame, notes=notes, forest=forest)


def _tabulate_statistics(models: Sequence[FittedModel]) -> tuple[pd.DataFrame, list[list[str]]]:
    """Return the fit statistics that any model has, with one column for each model, and their cells."""
    frame = pd.DataFrame(map(_get_statistics, models), columns=list(STATISTIC_FORMATTERS)).T.dropna(how="all")
    return frame, [[name, *map(STATISTIC_FORMATTERS[name], values)] for name, *values in frame.itertuples()]


def _format_coefficients(fitted: FittedModel) -> dict[str, str]:
    std_errors = map(format_significant, fitted.coefficients.std_error)
    cells = map(format_with_interval, format_estimate_cells(fitted.estimate), std_errors, strict=True)
    return dict(zip(fitted.estimate.full_names, cells, strict=True))


def _get_statistics(fitted: FittedModel) -> dict[str, float]:
    estimate, statistics = fitted.estimate, fitted.fit_statistics
    values = {
        "Observations": statistics.nobs,
        "Penalized log-likelihood" if estimate.firth else "Log-likelihood": statistics.llf,
        "AIC": statistics.aic,
        "BIC": statistics.bic,
    }
    if estimate.gee:
        return values | {"QIC": estimate.gee.qic}
    if estimate.mixed:
        return values
    if estimate.family.has_dispersion:
        return values | {"R²": compute_r_squared(estimate)[0]}
    return values | {"McFadden R²": statistics.prsquared}


def _build_notes(
    estimates: Sequence[Estimate], names: Sequence[str], has_same_rows: bool | None
) -> Iterator[str]:
    for name, estimate in zip(names, estimates, strict=True):
        lines = [
            f"{estimate.model.title}, {format_formula(estimate)}",
            format_outcome_line(estimate),
            *format_method_lines(estimate),
        ]
        yield " ".join([f"{name}: {'. '.join(lines)}.", *build_inference_notes(estimate)])
    if any(estimate.firth for estimate in estimates):
        yield (
            "Firth's penalty depends on the terms, so penalized log-likelihoods cannot be compared between "
            "models. AIC, BIC and McFadden R² use the unpenalized log-likelihood."
        )
    if has_same_rows is None:
        yield "A loaded or Dask model has no rows in memory, so it is unknown whether all used the same rows."
    elif not has_same_rows:
        yield (
            "The models used different rows, outcomes or weights, so their log-likelihoods, AIC and BIC "
            "cannot be compared."
        )
    if len({estimate.effect_scale for estimate in estimates}) > 1:
        yield "The models estimate different effect measures, so their coefficients are on different scales."
    if len({estimate.mixed.node_count == 1 for estimate in estimates if estimate.mixed}) > 1:
        yield (
            "The mixed models approximate their likelihoods differently. To compare their AIC or BIC, fit "
            "each with quadrature_points=1."
        )
    if len(set(map(_classify_likelihood, estimates))) > 1:
        yield "The models have different kinds of likelihood, so their AIC and BIC cannot be compared."


def _classify_likelihood(estimate: Estimate) -> tuple[bool, ...]:
    """Return a key that is equal for models whose likelihoods have the same sample space."""
    is_poisson = isinstance(
        getattr(estimate.model.without_random_effects.family, "distribution", None), PoissonDistribution
    )
    return estimate.family.has_dispersion, is_poisson, estimate.model.is_matched
