"""The summaries of the development sample that turn a fitted model into a scorecard."""

from dataclasses import replace

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.scorecard_info import ScorecardInfo, ScoreScale
from logitstat.estimation.separation_note import build_separation_advice
from logitstat.formula.expressions import assign_bins
from logitstat.formula.spec import require_rowwise
from logitstat.formula.woe_bins import Bins
from logitstat.formula.woe_calls import WoeCall, is_woe_call
from logitstat.frames.columns import Column
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.intercept_adjustment import require_binary_logit
from logitstat.metrics.ranking import compute_auc, compute_ks, count_scores
from logitstat.scorecard.points import build_points_table
from logitstat.scorecard.rows import WeightedOutcome, read_outcome
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

TASK = "build_scorecard()"
SCORE_BIN_COUNT = 10
# An edge lies this many points below a score that occurs, so that rounding cannot change that score's bin.
SCORE_EDGE_MARGIN = 1e-9


def describe_development(fitted: FittedModel, scale: ScoreScale) -> ScorecardInfo:
    estimate = fitted.estimate
    _validate_model(estimate)
    design, frame = estimate.design, fitted.require_rows(TASK).frame
    outcome = read_outcome(design, frame)
    factor_bins = {}
    for name, coding in design.codings.items():
        if coding.levels is not None:
            call = WoeCall(design.factors[name].code, Bins(groups=tuple((level,) for level in coding.levels)))
            factor_bins[name] = _add_counts(call.bins, assign_bins(call, frame, design.functions), outcome)

    points = build_points_table(estimate, scale, factor_bins).compute_points(frame, should_warn=False)
    # The ranking is that of the points, which rounding can change.
    counts = count_scores(outcome.event_shares, points.max() - points, outcome.weights)
    cumulative_sizes = np.cumsum(counts.event_counts + counts.nonevent_counts)
    targets = cumulative_sizes[-1] * np.arange(1, SCORE_BIN_COUNT) / SCORE_BIN_COUNT
    starts = np.unique(cumulative_sizes.searchsorted(targets) + 1)
    edges = points.max() - counts.scores[starts[starts < len(counts.scores)]]
    score_bins = Bins(edges=tuple((edges - SCORE_EDGE_MARGIN * (not scale.round_points)).tolist()))
    score_bins = _add_counts(score_bins, score_bins.assign_rows(Column(points)), outcome)
    return ScorecardInfo(
        scale, factor_bins, score_bins, (), {"auc": compute_auc(counts), "ks": compute_ks(counts)}
    )


def _add_counts(bins: Bins, indices: Array, outcome: WeightedOutcome) -> Bins:
    nonevent_counts, event_counts = outcome.count_bins(indices, bins.unseen_index + 1)[:, :-1].tolist()
    return replace(bins, nonevent_counts=tuple(nonevent_counts), event_counts=tuple(event_counts))


def _validate_model(estimate: Estimate) -> None:
    design = estimate.design
    require_binary_logit(estimate, TASK)
    require_rowwise(design.factors.values(), "a scorecard")
    if "offset" in design.roles:
        raise DataError(
            "A scorecard cannot give points to an offset. To correct for sampling on the outcome, use "
            "adjust_intercept(), or population_event_rate= in fit_scorecard()."
        )
    if not design.predictors:
        raise DataError(f"{TASK} requires at least one variable.")
    for term in design.predictors:
        if len(term.factors) > 1:
            raise DataError(
                f"{term.name} is an interaction, but a scorecard gives points to each variable separately. "
                "Combine its variables into one column, and bin that column."
            )
        factor = design.factors[term.factors[0]]
        if not design.is_categorical(term) and not is_woe_call(factor.code):
            raise DataError(
                f"{term.name} is continuous, but a scorecard gives points to bins. Write "
                f"encode_woe({factor.info.columns[0]}) in the formula, with edges=[...] for fixed bins."
            )
    aliased_names = [design.names[column] for column in estimate.aliased_columns]
    if aliased_names:
        raise DataError(
            f"{format_list(aliased_names, quote=False)} is aliased, so its points are not identified. "
            "Remove it from the formula."
        )
    if estimate.is_separated:
        advice = build_separation_advice(
            estimate, ["merge the levels that predict perfectly with encode_woe"]
        )
        raise DataError(f"The model has infinite coefficients, which have no points. {advice}")
