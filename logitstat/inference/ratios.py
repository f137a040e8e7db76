"""Coefficients on the link's effect scale, such as odds ratios."""

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.families.effect_scales import ODDS_RATIO, RELATIVE_RISK_RATIO, EffectScale
from logitstat.inference.basis_columns import build_basis_note, find_basis_columns
from logitstat.inference.coefficients import find_slope_indices
from logitstat.inference.contrasts import validate_steps
from logitstat.inference.fitted_model import FittedModel
from logitstat.utils.typing import Array, IntervalMethod, StepSizes


def get_measure_key(scale: EffectScale) -> str:
    """Return the name of `scale` as a column or a `measure=` value, such as "risk_ratio"."""
    return scale.name.replace(" ", "_")


def require_odds_ratios(estimate: Estimate, alternative: str) -> None:
    """Raise unless the link is the logit. A relative risk ratio is an odds ratio against the base class."""
    if estimate.effect_scale not in (ODDS_RATIO, RELATIVE_RISK_RATIO):
        raise DataError(
            f"{estimate.model.name} does not estimate odds ratios, because its link is not the logit. "
            f"Use {alternative}."
        )


def compute_odds_ratios(
    fitted: FittedModel, per: StepSizes, alpha: float, method: IntervalMethod | None
) -> pd.DataFrame:
    scale = fitted.estimate.effect_scale
    require_odds_ratios(
        fitted.estimate, f"compute_ratios() for {scale.name}s" if scale.is_ratio else "marginal_effects()"
    )
    return tabulate_slopes(fitted, per, alpha, method, get_measure_key(ODDS_RATIO))


def compute_ratios(
    fitted: FittedModel, per: StepSizes, alpha: float, method: IntervalMethod | None
) -> pd.DataFrame:
    """Return `exp(step * coefficient)` for each slope, in a column named by the effect measure."""
    estimate = fitted.estimate
    if not estimate.effect_scale.is_ratio:
        raise DataError(
            f"The coefficients of {estimate.model.name} are not logarithms of ratios. "
            "Use tabulate_effects(measure='risk_ratio') or marginal_effects(scale='ratio')."
        )
    return tabulate_slopes(fitted, per, alpha, method)


def tabulate_slopes(
    fitted: FittedModel, per: StepSizes, alpha: float, method: IntervalMethod | None, column_name: str = ""
) -> pd.DataFrame:
    """Return `step * coefficient` on the reporting scale, with its interval and the matching p-value.

    Rows of basis columns are NaN. `attrs["notes"]` lists the notes that qualify the values.
    """
    estimate, scale = fitted.estimate, fitted.estimate.effect_scale
    slope_indices = find_slope_indices(estimate)
    columns = estimate.coefficient_columns[slope_indices]
    values = np.array([fitted.coefficients.value, *fitted.get_interval(alpha, method)])[:, slope_indices]
    values = scale.back_transform(values * _get_column_steps(fitted, per)[columns])
    table = np.vstack([values[0], np.sort(values[1:], axis=0), fitted.get_p_values(method)[slope_indices]])
    table[:, find_basis_columns(estimate.design)[columns]] = np.nan
    frame = pd.DataFrame(
        table.T,
        fitted.coefficient_index[slope_indices],
        [column_name or get_measure_key(scale), "ci_lower", "ci_upper", "p_value"],
    )
    frame.attrs["notes"] = [*filter(None, [build_basis_note(estimate)]), *build_inference_notes(estimate)]
    return frame


def _get_column_steps(fitted: FittedModel, per: StepSizes) -> Array:
    design = fitted.estimate.design
    steps = np.ones(len(design.names))
    if isinstance(per, str) and per == "sd":
        numeric_columns = [
            index for term in design.predictors if not design.is_categorical(term) for index in term.columns
        ]
        steps[numeric_columns] = fitted.get_column_sd()[numeric_columns]
    elif per is not None:
        indices = {
            design.names[index]: index
            for term in design.predictors
            if any(design.codings[name].levels is None for name in term.factors)
            for index in term.columns
        }
        for name, step in validate_steps(per, indices).items():
            steps[indices[name]] = step
    return steps
