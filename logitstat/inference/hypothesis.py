"""The Test record, and Wald tests of linear hypotheses about the coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.formula.constraints import read_constraints
from logitstat.formula.contrasts import Term
from logitstat.inference.coefficients import estimate_combinations, expand_to_equations, to_parameter_weights
from logitstat.inference.distributions import adjust_wald_statistic, compute_chi2_p_value, compute_f_p_value
from logitstat.inference.fit_statistics import compute_fit_statistics
from logitstat.inference.pooled_df import compute_d1_df
from logitstat.inference.quantity import Quantity
from logitstat.solvers.problem import Solution
from logitstat.utils.formatting import format_fixed, format_p_clause
from logitstat.utils.typing import Array, Hypothesis

COVARIANCE_RANK_TOLERANCE = 1e-12  # relative singular value of a covariance factor that is rounding error
RELATION_RANK_TOLERANCE = 1e-9  # the same for aliasing relations, which are stored to this precision
MIN_CONSTRAINT_WEIGHT = 1e-12  # smaller entries of a unit null vector are rounding error


@dataclass(frozen=True)
class Test:
    """The result of a hypothesis test.

    Attributes
    ----------
    statistic, pvalue : float
        Arrays of shape `(hypothesis_count,)` if `t_test` received several hypotheses.
    df : float
        The degrees of freedom. Infinite for a z test. After multiple imputation, each t test has its own.
    distribution : {"z", "t", "χ²", "F", "mixture χ²"}
    df_denom : float or None
        The denominator degrees of freedom of an F test.
    effect, sd : float or None
        From `t_test`: the estimate of the linear combination, and its standard error.
    reason : str
        The cause of a NaN statistic. Otherwise empty.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Logit("TF ~ FICO + Term", ls.datasets.load("loans")).fit().wald_test("FICO = 0").df
    1
    """

    # A union of float and Array would force a cast on every caller of a scalar test.
    statistic: float | Any
    df: float | Any
    pvalue: float | Any
    distribution: Literal["z", "t", "χ²", "F", "mixture χ²"] = "χ²"
    df_denom: float | None = None
    effect: float | Array | None = None
    sd: float | Array | None = None
    reason: str = ""

    __test__ = False  # pytest would otherwise collect this class

    def __repr__(self) -> str:
        rows = np.broadcast(self.statistic, self.df, self.pvalue)
        return "\n".join(self._format_row(*row) for row in rows)

    def _format_row(self, statistic: float, df: float, p_value: float) -> str:
        if np.isnan(p_value):
            return f"No test: {self.reason}."
        finite_dfs = (value for value in (df, self.df_denom) if value is not None and value < np.inf)
        df_text = ", ".join(f"{round(value, 1):.10g}" for value in finite_dfs)
        label = f"{self.distribution}({df_text})" if df_text else self.distribution
        return f"{label} = {format_fixed(statistic)}, {format_p_clause(p_value)}"


class ChiSquare(NamedTuple):
    """A statistic on the χ² scale, before `make_test` selects its reference distribution.

    `variance_increase` is the mean relative increase in variance that imputed values cause.
    """

    statistic: float
    df: int
    variance_increase: float = 0.0


class LinearHypotheses(NamedTuple):
    """The hypotheses `weights @ params == null_values`. `deviations` estimates their difference."""

    weights: Array
    null_values: Array
    deviations: Quantity


def tabulate_tests(tests: Mapping[str, Test]) -> pd.DataFrame:
    """Return one row for each test. `attrs["absent"]` has the reason for each NaN statistic."""
    rows = [(test.statistic, test.df, test.pvalue) for test in tests.values()]
    frame = pd.DataFrame(rows, pd.Index(list(tests), name="term"), ["statistic", "df", "p_value"])
    frame.attrs["absent"] = {name: test.reason for name, test in tests.items() if test.reason}
    return frame


def require_standard_errors(estimate: Estimate, task: str) -> None:
    """Raise an error that names `task` unless the fit has standard errors."""
    if not estimate.has_covariance:
        raise DataError(f"A penalized fit has no valid standard errors, and therefore no {task}. Use fit().")


def require_likelihood(estimate: Estimate, task: str, alternative: str) -> None:
    """Raise an error that names `task` and `alternative` unless likelihood-based inference is valid."""
    require_standard_errors(estimate, task)
    if estimate.gee:
        raise DataError(f"GEE has no likelihood, and therefore no {task}. Use {alternative}.")
    if estimate.pooling:
        raise DataError(f"A pooled fit has no single likelihood, and therefore no {task}. Use {alternative}.")
    if estimate.is_robust:
        cause = (
            "sampling weights"
            if estimate.has_sampling_weights
            else f"cov_type={estimate.covariance.cov_type!r}"
        )
        raise DataError(
            f"A {task} assumes independent observations with the model's variance, so it is not valid with "
            f"{cause}. Use {alternative}."
        )


def has_enough_clusters(estimate: Estimate, df: int) -> bool:
    """Return whether the covariance can have rank `df`. With G clusters, its rank is at most G - 1."""
    if (survey := estimate.covariance.survey) and df > min(survey.max_rank, estimate.df or 0):
        return False
    return df < (estimate.covariance.cluster_count or np.inf)


def explain_undefined_test(estimate: Estimate, df: int = 1) -> str:
    """Return a clause that states why a statistic on `df` degrees of freedom is NaN."""
    if not df:
        return "its columns are linear combinations of the other terms"
    if not _has_residual_df(estimate):
        return "the fit has no residual degrees of freedom"
    if not has_enough_clusters(estimate, df):
        if estimate.covariance.survey:
            return "the design has too few degrees of freedom for it"
        return "there are too few clusters for it"
    if estimate.aliased_columns or estimate.is_separated:
        return "it involves an aliased or infinite coefficient"
    return "the covariance of its coefficients is singular"


def make_test(estimate: Estimate, chi2: float, df: int, variance_increase: float = 0.0) -> Test:
    """Return a χ² test, or an F test if the covariance has finite degrees of freedom.

    A likelihood ratio takes the F form only for least squares, where it is exact: any other covariance
    with finite degrees of freedom is robust, and `require_likelihood` rejects it.
    """
    if not df or np.isnan(chi2) or not _has_residual_df(estimate):
        return Test(np.nan, df, np.nan, reason=explain_undefined_test(estimate, df))
    chi2 = max(chi2, 0.0)
    if estimate.df is None:
        return Test(chi2, df, compute_chi2_p_value(chi2, df))
    statistic, denominator_df = chi2 / df, estimate.df
    if estimate.covariance.survey:
        statistic, denominator_df = adjust_wald_statistic(chi2, df, estimate.df)
    if estimate.pooling:
        count = estimate.pooling.imputation_count
        denominator_df = compute_d1_df(variance_increase, df, count, denominator_df)
    return Test(statistic, df, compute_f_p_value(statistic, df, denominator_df), "F", denominator_df)


def to_chi2_statistic(estimate: Estimate, loglik_difference: float) -> float:
    """Convert a log-likelihood difference to a deviance difference, divided by any residual variance."""
    if not estimate.family.has_dispersion:
        return 2 * loglik_difference
    return loglik_difference * (estimate.df or np.nan) / -estimate.loglik if estimate.loglik < 0 else np.inf


def compute_t_test(estimate: Estimate, hypothesis: Hypothesis) -> Test:
    """Test each row of `hypothesis` separately."""
    _, null_values, deviations = _read_hypotheses(estimate, hypothesis)
    arrays = (deviations.statistic, deviations.p_value, deviations.value + null_values, deviations.std_error)
    statistic, p_value, effect, std_error = (
        float(array[0]) if len(array) == 1 else array for array in arrays
    )
    df = np.inf if deviations.df is None else deviations.df
    return Test(
        statistic,
        df if np.size(df) > 1 else np.asarray(df).item(),
        p_value,
        "z" if estimate.df is None else "t",
        effect=effect,
        sd=std_error,
        reason=explain_undefined_test(estimate) if np.isnan(deviations.p_value).any() else "",
    )


def compute_wald_test(estimate: Estimate, hypothesis: Hypothesis) -> Test:
    """Test the rows of `hypothesis` jointly."""
    weights, null_values, deviations = _read_hypotheses(estimate, hypothesis)
    df = _compute_scaled_rank(weights)
    if _compute_scaled_rank(np.column_stack([weights, null_values])) > df:
        raise DataError("The hypotheses contradict each other: no coefficients satisfy them all. Remove one.")
    return make_test(estimate, *_compute_quadratic_form(estimate, deviations, df))


def compute_zero_test(estimate: Estimate, values: Array, covariance_factor: Array) -> Test:
    """Return the Wald test that `values` are all 0. `covariance_factor` is `(factor_count, value_count)`."""
    deviations, df = Quantity(values, covariance_factor, estimate.df), len(values)
    return make_test(estimate, *_compute_quadratic_form(estimate, deviations, df))


def find_separated_parameters(solution: Solution) -> Array:
    """Return a mask of the parameters, in the design's coordinates, that have no finite estimate."""
    if solution.cone is None:
        return np.zeros(len(solution.params), dtype=bool)
    return solution.to_design_directions(solution.cone.space).any(axis=0)


def build_removal_constraints(estimate: Estimate, terms: Sequence[Term]) -> Array:
    """Return independent weights, `(df, parameter_count)`, whose combinations are 0 without `terms`."""
    columns = [column for term in terms for column in term.columns]
    weights = np.zeros((len(columns), len(estimate.design.names)))
    weights[np.arange(len(columns)), columns] = 1.0
    relations = estimate.relations[:, columns]
    if relations.any():  # exclude the combinations that the remaining columns span
        is_related = relations.any(axis=0)
        scale = np.abs(relations[:, is_related]).max(axis=0)
        estimable = null_space(relations[:, is_related] / scale, RELATION_RANK_TOLERANCE).T
        estimable[np.abs(estimable) <= MIN_CONSTRAINT_WEIGHT] = 0.0
        weights = np.vstack([weights[~is_related], estimable / scale @ weights[is_related]])
    return expand_to_equations(estimate, weights)


def compute_wald_statistic(estimate: Estimate, constraints: Array) -> ChiSquare:
    """Return Wald's χ² for `constraints @ params == 0`. The rows of `constraints` are independent."""
    return _compute_quadratic_form(estimate, estimate_combinations(estimate, constraints), len(constraints))


def condition_constraints(estimate: Estimate, constraints: Array, assumed: Array) -> Array:
    """Return the combinations of `constraints` that are uncorrelated with `assumed`, which they span.

    Their Wald test is that of `constraints` in the model in which `assumed @ params == 0`.
    """
    factors = [estimate.within_factor @ weights.T for weights in (constraints, assumed)]
    norms = [np.maximum(np.linalg.norm(factor, axis=0), np.finfo(float).tiny) for factor in factors]
    correlations = np.nan_to_num((factors[1] / norms[1]).T @ (factors[0] / norms[0]))
    return np.linalg.svd(correlations)[2][len(assumed) :] / norms[0] @ constraints


def compute_null_test(estimate: Estimate) -> Test:
    """Return the Wald test that every slope is 0. For model-based least squares, this is the overall F."""
    if estimate.family.has_dispersion and not estimate.is_robust and not estimate.pooling:
        chi2 = to_chi2_statistic(estimate, estimate.loglik - estimate.null_loglik)
        return make_test(estimate, chi2, int(estimate.rank - estimate.null_rank))
    constraints = build_removal_constraints(estimate, estimate.design.predictors)
    return make_test(estimate, *compute_wald_statistic(estimate, constraints))


def compute_overall_test(estimate: Estimate) -> Test:
    """Test against the null model: by the likelihood ratio, or if that is invalid or costly, by Wald."""
    if estimate.is_robust or estimate.family.has_dispersion or estimate.effect_scope or estimate.pooling:
        return compute_null_test(estimate)
    statistics = compute_fit_statistics(estimate)
    return Test(statistics.llr, statistics.df_model, statistics.llr_pvalue)


def _has_residual_df(estimate: Estimate) -> bool:
    return estimate.df is None or estimate.df > 0


def _read_hypotheses(estimate: Estimate, hypothesis: Hypothesis) -> LinearHypotheses:
    require_standard_errors(estimate, "tests")
    coefficient_weights, null_values = read_constraints(hypothesis, estimate.full_names)
    weights = to_parameter_weights(estimate, coefficient_weights)
    combinations = estimate_combinations(estimate, weights)
    is_aliased = np.isin(estimate.coefficient_columns, estimate.aliased_columns)
    deviations = replace(combinations, value=combinations.value - null_values)
    return LinearHypotheses(
        weights, null_values, deviations.mask_values(coefficient_weights[:, is_aliased].any(axis=1))
    )


def _compute_scaled_rank(matrix: Array) -> int:
    """Return a rank that does not depend on the units of the columns."""
    scale = np.abs(matrix).max(axis=0)
    return int(np.linalg.matrix_rank(matrix / np.where(scale > 0, scale, 1.0)))


def _compute_quadratic_form(estimate: Estimate, deviations: Quantity, df: int) -> ChiSquare:
    """Return `d' V^-1 d` from the factor of `V`, which loses half as many digits to collinearity as `V`.

    After pooling, `V` is the within-imputation covariance, inflated by the mean increase in variance (the D1
    test of Li, Raghunathan and Rubin 1991).
    """
    if not df:
        return ChiSquare(0.0, 0)
    if not (deviations.std_error > 0).all() or not has_enough_clusters(estimate, df):
        return ChiSquare(np.nan, df)
    correlation_factor = deviations.covariance_factor / deviations.std_error
    between_count = estimate.pooling.imputation_count if estimate.pooling else 0
    within, between = np.split(correlation_factor, [len(correlation_factor) - between_count])
    whitened, _, rank, _ = np.linalg.lstsq(
        within.T, np.vstack([deviations.statistic, between]).T, COVARIANCE_RANK_TOLERANCE
    )
    chi2, *increases = np.einsum("ij,ij->j", whitened, whitened).tolist()
    variance_increase = sum(increases) / df
    return ChiSquare(chi2 / (1 + variance_increase) if rank >= df else np.nan, df, variance_increase)
