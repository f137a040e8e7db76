"""The entry points for credit scorecards: screening, and the whole procedure from raw columns to points."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Unpack

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation import registry
from logitstat.estimation.scorecard_info import ExcludedVariable, ScoreScale
from logitstat.formula.optimal_binning import Trend
from logitstat.formula.woe import DEFAULT_MIN_BIN_SHARE
from logitstat.frames.frame import Frame, is_dask_frame
from logitstat.models import Logit
from logitstat.models.arguments import CommonKeywords, build_options
from logitstat.models.base import list_column_names
from logitstat.models.covariance_choice import build_covariance_estimator
from logitstat.models.imputed_input import read_completed_data
from logitstat.sources.model_input import read_model_input
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Label, TableData
from logitstat.utils.validation import validate_fraction
lazy from logitstat.results.scorecard import Scorecard
lazy from logitstat.scorecard.candidates import BinOptions, build_candidates
lazy from logitstat.scorecard.development import describe_development
lazy from logitstat.scorecard.screening import tabulate_screening
lazy from logitstat.scorecard.selection import ScorecardSelection, explain_exclusions, validate_screening

_DEFAULT_BIN_OPTIONS = frozendict(monotonic="auto", min_bin_share=DEFAULT_MIN_BIN_SHARE)


@enter_call_context("Screening")
def screen_variables(
    formula: str,
    data: TableData,
    event: Label = None,
    *,
    bins: BinOptions | None = None,
    monotonic: Trend = "auto",
    min_bin_share: float = DEFAULT_MIN_BIN_SHARE,
    **common: Unpack[CommonKeywords],
) -> pd.DataFrame:
    """Bin each variable, and measure how well it separates events from non-events by itself.

    Parameters
    ----------
    formula, data, event, bins, monotonic, min_bin_share, **common
        As for `fit_scorecard`.

    Returns
    -------
    DataFrame
        By variable, in descending order of information value: `iv, gini, missing_rate, bin_count`, and
        `exclusion_reason` for a column under "." that cannot be binned.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.screen_variables("TF ~ FICO + Amount + Term", ls.datasets.load("loans")).index[0]
    'FICO'
    """
    options = {"monotonic": monotonic, "min_bin_share": min_bin_share}
    model, frame, excluded = _build_model(formula, data, event, bins, options, common)
    masks = {item.name: frame.get_column(item.name).missing for item in excluded}
    missing_rates = {name: 0.0 if mask is None else float(np.mean(mask)) for name, mask in masks.items()}
    return tabulate_screening(model._read_dataset().design, excluded, missing_rates)


@enter_call_context("Fitting")
def fit_scorecard(
    formula: str,
    data: TableData,
    event: Label = None,
    min_iv: float = 0.02,
    bins: BinOptions | None = None,
    population_event_rate: float | None = None,
    base_score: float = 600,
    base_odds: float = 50,
    points_to_double_odds: float = 20,
    *,
    round_points: bool = False,
    monotonic: Trend = "auto",
    min_bin_share: float = DEFAULT_MIN_BIN_SHARE,
    max_p_value: float = 1.0,
    **common: Unpack[CommonKeywords],
) -> Scorecard:
    """Bin the variables, screen them, select those with the expected sign, and scale the model to points.

    Parameters
    ----------
    formula : str
        The candidates, as in "default ~ .". Under ".", columns that are constant, all missing, identifiers
        or dates are excluded, and listed in `Scorecard.excluded`.
    data : pandas, polars or Arrow frame, or dict
    event : optional
        The outcome's adverse value, such as a default. A higher score means that it is less likely.
    min_iv : float
        The information value that a variable requires.
    bins : dict, optional
        By variable: its edges, its groups of levels, or a dict of the keywords of `encode_woe`.
    population_event_rate : float, optional
        If the rows were sampled on the outcome, the event rate to adjust the intercept to.
    base_score, base_odds : float
        The score at which the odds of a non-event are `base_odds` to 1.
    points_to_double_odds : float
    round_points : bool
        Round the points of each bin to an integer. The probabilities are not rounded.
    monotonic, min_bin_share
        The keywords of `encode_woe`, for every variable that does not set its own.
    max_p_value : float
        Also remove the variables whose p-value is above this, such as 0.05, for a shorter scorecard.
    **common
        The keywords of every model, such as `sampling_weights` or `clusters`.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import logitstat as ls
    >>> card = ls.fit_scorecard("TF ~ FICO + Amount + Term", ls.datasets.load("loans"), event=False)
    >>> card.variables
    ['FICO', 'Amount', 'Term']
    """
    scale = ScoreScale(base_score, base_odds, points_to_double_odds, round_points)
    if not isinstance(min_iv, Real) or not min_iv >= 0:
        raise DataError(f"min_iv must be a number, 0 or more, not {min_iv!r}.")
    validate_fraction("max_p_value", max_p_value, inclusive=True)
    if population_event_rate is not None:
        validate_fraction("population_event_rate", population_event_rate)
    options = {"monotonic": monotonic, "min_bin_share": min_bin_share}
    model, _, excluded = _build_model(formula, data, event, bins, options, common)
    dataset = model._read_dataset()
    validate_screening(dataset.design, min_iv)

    selection = ScorecardSelection(
        entry_alpha=max_p_value, removal_alpha=max_p_value, signs=-1, min_iv=min_iv
    )
    covariance_estimator = build_covariance_estimator(registry.LOGIT, selection, dataset, None)
    result = model._apply_estimator(replace(selection, covariance_estimator=covariance_estimator), dataset)
    if not result._estimate.design.predictors:
        raise DataError(f"No variable that passes min_iv has a p-value below max_p_value={max_p_value:g}.")
    excluded += explain_exclusions(dataset.design, result._estimate, min_iv)
    if population_event_rate is not None:
        result = result.adjust_intercept(population_event_rate)
    return Scorecard(result, replace(describe_development(result._fitted, scale), excluded=tuple(excluded)))


def _build_model(
    formula: str,
    data: TableData,
    event: Label,
    bins: BinOptions | None,
    bin_options: Mapping[str, object],
    common: CommonKeywords,
) -> tuple[Logit, Frame, list[ExcludedVariable]]:
    """Return the model of all binned candidates, its frame, and the columns that are not candidates."""
    if is_dask_frame(data):
        raise DataError(
            "Binning requires exact quantiles, so the rows must be in memory. Develop the scorecard on a "
            "sample, such as ddf.sample(frac=0.1).compute(); it can then score the whole Dask frame."
        )
    if read_completed_data(formula, data) is not None:
        raise DataError(
            "Bins are learned from the outcome, so each imputation would give another scorecard. Pass the "
            "incomplete data: missing values get their own bin."
        )
    options = build_options(registry.LOGIT, "binary", {"event": event}, common)
    model_input = read_model_input(
        formula, data, options, common.get("variables"), common.get("survey"), common.get("subpopulation")
    )
    spec, frame, clusters = model_input.spec, model_input.data, common.get("clusters")
    if spec.random_terms:
        raise DataError("A scorecard has no random terms. Remove them, or pass the grouping as clusters=.")
    if options.reference:
        raise DataError(
            "A scorecard has no reference levels, because every bin gets points. Omit reference=."
        )
    if cluster_names := spec.dot_columns & list_column_names(clusters):
        spec = spec.select_terms([term for term in spec.terms if cluster_names.isdisjoint(term)])
    defaults = {key: value for key, value in bin_options.items() if value != _DEFAULT_BIN_OPTIONS[key]}
    spec, excluded = build_candidates(spec, frame, bins, defaults)
    if not spec.factors:
        reasons = format_list((f"{item.name} ({item.reason.lower()})" for item in excluded), quote=False)
        raise DataError(
            f"The formula has no variable to bin.{f' Excluded columns: {reasons}.' if reasons else ''}"
        )
    model = Logit.__new__(Logit)
    model._set_input(registry.LOGIT, replace(model_input, spec=spec.select_terms(spec.terms)), clusters)
    return model, frame, excluded
