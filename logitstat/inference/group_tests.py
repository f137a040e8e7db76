"""Tests that a column has the same distribution in each group, for independent rows or a survey design."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import null_space
from scipy.special import gammaln
lazy from scipy import stats

from logitstat.covariance.survey_totals import SurveySample
from logitstat.frames.columns import Column
from logitstat.inference.distributions import adjust_wald_statistic, compute_f_p_value
from logitstat.inference.sample_description import GroupedSample
from logitstat.utils.typing import Array

MIN_EXPECTED_COUNT = 5  # Cochran's limit for the chi-squared approximation
BATCH_SIZE = 1000  # simulated tables in memory at once
BATCH_COUNT = 20  # the simulation error of a p-value near 0.05 is then 0.0015
TIE_TOLERANCE = 1e-7  # log-probabilities this close are equal, as in R's fisher.test


class GroupTest(NamedTuple):
    p_value: float = np.nan
    name: str = ""


def compare_numbers(sample: GroupedSample, column: Column, uses_ranks: bool) -> GroupTest:
    rows, codes = _select_rows(sample, column)
    values = column.values[rows].astype(float)
    if not codes.any() or not np.ptp(values):
        return GroupTest()
    if sample.survey is not None:
        weights = sample.survey.weights[rows]
        if uses_ranks:  # midranks in the weighted distribution (Lumley and Scott 2013)
            value_codes = np.unique(values, return_inverse=True)[1]
            totals = np.bincount(value_codes, weights)
            values = (totals.cumsum() - totals / 2)[value_codes] / totals.sum()
        p_value = _compare_survey_means(sample.survey, rows, codes, values)
        return GroupTest(p_value, f"design-based {'rank' if uses_ranks else 'Wald'} test")
    groups = [values[codes == code] for code in range(codes.max() + 1)]
    if uses_ranks:
        name = "Wilcoxon rank-sum test" if len(groups) == 2 else "Kruskal-Wallis test"
        return GroupTest(float(stats.kruskal(*groups).pvalue), name)
    if not all(map(np.ptp, groups)):  # Welch's weights are the reciprocals of the variances
        return GroupTest()
    name = "Welch's t test" if len(groups) == 2 else "Welch's analysis of variance"
    return GroupTest(float(stats.f_oneway(*groups, equal_var=False).pvalue), name)


def compare_levels(sample: GroupedSample, column: Column) -> GroupTest:
    rows, codes = _select_rows(sample, column)
    level_codes = pd.factorize(column.values[rows])[0]
    if not codes.any() or not level_codes.any():
        return GroupTest()
    shape = int(codes.max()) + 1, int(level_codes.max()) + 1
    cells = codes * shape[1] + level_codes
    if sample.survey is not None:
        return GroupTest(_compute_rao_scott(sample.survey, rows, cells, shape), "Rao-Scott chi-squared test")
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    result = stats.chi2_contingency(counts, correction=False)
    if result.expected_freq.min() >= MIN_EXPECTED_COUNT:
        return GroupTest(float(result.pvalue), "Pearson's chi-squared test")
    if shape == (2, 2):
        return GroupTest(float(stats.fisher_exact(counts).pvalue), "Fisher's exact test")
    return GroupTest(_simulate_fisher_test(counts), "Fisher's test, by simulation")


def _simulate_fisher_test(counts: Array) -> float:
    """Return the share of tables with the same margins that are no more probable than `counts`.

    `stats.fisher_exact` has this method, but in SciPy 1.18 it fails to reshape a batch for some tables.
    """
    tables = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=np.random.default_rng(0))
    threshold = gammaln(counts + 1).sum() - TIE_TOLERANCE
    extreme_count = sum(
        np.count_nonzero(gammaln(tables.rvs(BATCH_SIZE) + 1).sum(axis=(1, 2)) >= threshold)
        for _ in range(BATCH_COUNT)
    )
    return (extreme_count + 1) / (BATCH_COUNT * BATCH_SIZE + 1)


def _select_rows(sample: GroupedSample, column: Column) -> tuple[Array, Array]:
    """Return the rows that have a group and a value, and consecutive codes for their groups."""
    rows = np.concatenate(sample.selections[1:])  # type: ignore[arg-type]
    rows = rows if column.missing is None else rows[~column.missing[rows]]
    return rows, pd.factorize(sample.codes[rows])[0]


def _estimate_covariance(survey: SurveySample, rows: Array, influence: Array) -> Array:
    values = np.zeros((len(influence), len(survey.weights)))
    values[:, rows] = influence
    return survey.estimate_total_covariance(values)


def _compare_survey_means(survey: SurveySample, rows: Array, codes: Array, values: Array) -> float:
    weights = survey.weights[rows]
    totals = np.bincount(codes, weights)
    means, df = np.bincount(codes, weights * values) / totals, len(totals) - 1
    influence = (codes == np.arange(len(totals))[:, None]) * (values - means[codes]) / totals[codes]
    covariance, differences = _estimate_covariance(survey, rows, np.diff(influence, axis=0)), np.diff(means)
    if df > survey.df or np.linalg.matrix_rank(covariance) < df:
        return np.nan
    chi2 = float(differences @ np.linalg.solve(covariance, differences))
    statistic, denominator_df = adjust_wald_statistic(chi2, df, survey.df)
    return compute_f_p_value(statistic, df, denominator_df)


def _compute_rao_scott(survey: SurveySample, rows: Array, cells: Array, shape: tuple[int, int]) -> float:
    """Return the p-value of Pearson's statistic with the second-order correction of Rao and Scott (1984)."""
    weights, cell_count = survey.weights[rows], shape[0] * shape[1]
    shares = np.bincount(cells, weights, cell_count) / weights.sum()
    expected = np.outer(shares.reshape(shape).sum(axis=1), shares.reshape(shape).sum(axis=0)).ravel()
    contrasts = np.kron(*(null_space(np.ones((1, size))) for size in shape))
    scaled = contrasts.T * np.divide(1, shares, out=np.zeros(cell_count), where=shares > 0)
    covariance = _estimate_covariance(
        survey, rows, (scaled[:, cells] - (scaled @ shares)[:, None]) / weights.sum()
    )
    design_effects = np.linalg.lstsq(scaled @ contrasts, covariance)[0]
    trace = np.trace(design_effects)
    df = trace**2 / np.trace(design_effects @ design_effects)
    return compute_f_p_value(np.sum((shares - expected) ** 2 / expected) / trace, df, df * survey.df)
