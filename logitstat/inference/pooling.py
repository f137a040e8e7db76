"""Rubin's rules, for the estimates of a fit and for any Quantity.

A pooled covariance factor has the within-imputation rows first, and then one between-imputation row for each
imputation. A linear combination of its columns keeps that layout, so it is pooled exactly.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import PoolingInfo
from logitstat.inference.coefficients import find_separated_coefficients
from logitstat.inference.pooled_records import normalize_factor_signs, pool_gee, pool_matching, pool_mixed
from logitstat.inference.quantity import Quantity, make_quantity
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

STRUCTURE_TOLERANCE = 1e-6  # relative; directions and relations that agree to this are the same


def stack_factors(values: Array, within_factor: Array) -> Array:
    """Return the total covariance's factor, for `values` of shape `(imputation_count, estimate_count)`."""
    count = len(values)
    return np.vstack([within_factor, (values - values.mean(axis=0)) * np.sqrt((1 + 1 / count) / (count - 1))])


def pool_results(estimate: Estimate, results: Sequence[Any]) -> Any:
    """Combine one result from each imputation of the pooled `estimate`, through any records, lists and dicts.

    Quantities follow Rubin's rules, and arrays, such as counts, are averaged. Labels, reasons and tuples of
    notes come from the first imputation that has them.
    """
    match first := results[0]:
        case Quantity():
            values = np.array([result.value for result in results])
            within_factor = np.vstack([result.covariance_factor for result in results]) / np.sqrt(len(values))
            return make_quantity(
                estimate, values.mean(axis=0), stack_factors(values, within_factor), first.scale
            )
        case np.ndarray():
            return np.mean(results, axis=0)
        case dict():
            if labels := {key for result in results for key in result.keys() ^ first.keys()}:
                raise DataError(
                    f"Some imputations have no rows in {format_list(sorted(map(str, labels)), quote=False)}, "
                    "so the results cannot be pooled. Use fewer, larger groups."
                )
            return {key: pool_results(estimate, [result[key] for result in results]) for key in first}
        case list():
            return [pool_results(estimate, items) for items in zip(*results, strict=True)]
        case tuple() if hasattr(first, "_fields"):
            return type(first)(*(pool_results(estimate, items) for items in zip(*results, strict=True)))
    return next(filter(None, results), first)


def pool_estimates(estimates: Sequence[Estimate], imputed_counts: dict[str, int]) -> Estimate:
    """Return one Estimate with the mean parameters and the total covariance. It has no likelihood."""
    _validate_same_structure(estimates)
    estimates = list(map(normalize_factor_signs, estimates))
    first, count = estimates[0], len(estimates)
    params, residual_df = np.array([item.params for item in estimates]), first.sample.nobs - first.rank
    within_factor = np.vstack([item.covariance.factor for item in estimates]) / np.sqrt(count)
    if np.isfinite(within_factor).all():
        within_factor = np.linalg.qr(within_factor, mode="r")
    dispersions = [item.family.estimate_dispersion(item.loglik, residual_df) for item in estimates]
    class_counts, outcome_totals = (
        tuple(np.mean([getattr(item.sample, name) for item in estimates], axis=0).tolist())
        for name in ("class_counts", "outcome_totals")
    )
    # Every field is listed, so that no record of a single imputation is copied into the pooled Estimate.
    return Estimate(
        model=first.model,
        design=first.design,
        sample=replace(first.sample, class_counts=class_counts, outcome_totals=outcome_totals),
        params=params.mean(axis=0),
        covariance=replace(
            first.covariance,
            factor=stack_factors(params, within_factor),
            df=float(residual_df) if first.df is None else first.df,
        ),
        aliased_columns=first.aliased_columns,
        relations=first.relations,
        relation_tolerances=np.max([item.relation_tolerances for item in estimates], axis=0),
        cone=first.cone,
        rank=first.rank,
        null_rank=first.null_rank,
        loglik=np.nan,
        null_loglik=np.nan,
        iteration_count=max(item.iteration_count for item in estimates),
        boundary_row_count=max(item.boundary_row_count for item in estimates),
        matching=first.matching and pool_matching([item.matching for item in estimates if item.matching]),
        mixed=first.mixed and pool_mixed([item.mixed for item in estimates if item.mixed]),
        gee=first.gee and pool_gee([item.gee for item in estimates if item.gee]),
        pooling=PoolingInfo(count, imputed_counts, float(np.mean(dispersions)), first.firth is not None),
    )


def _validate_same_structure(estimates: Sequence[Estimate]) -> None:
    """Aliased and infinite coefficients can be pooled only if they are the same in every imputation."""
    first = estimates[0]
    for other in estimates[1:]:
        if other.aliased_columns != first.aliased_columns or not _are_parallel(
            other.relations, first.relations
        ):
            names = (first.design.names[column] for item in estimates for column in item.aliased_columns)
            raise DataError(
                f"The aliasing of {format_list(dict.fromkeys(names), quote=False)} differs between the "
                "imputations, so the fits cannot be pooled. Remove the term, or merge its sparse levels."
            )
        if not _are_parallel(other.cone.directions, first.cone.directions):
            is_separated = np.any([find_separated_coefficients(item) for item in estimates], axis=0)
            names = (name for name, is_named in zip(first.full_names, is_separated, strict=True) if is_named)
            alternative = ", or use fit(method='firth')" * first.supports_firth
            raise DataError(
                f"Separation makes {format_list(names, quote=False)} infinite in "
                f"{sum(item.is_separated for item in estimates)} of {len(estimates)} imputations, and "
                "depends on the imputed values, so the fits cannot be pooled. Merge sparse "
                f"levels{alternative}."
            )


def _are_parallel(first: Array, second: Array) -> bool:
    """Return whether each row of one matrix is a positive multiple of the same row of the other."""
    if first.shape != second.shape:
        return False
    first, second = (rows / np.abs(rows).max(axis=1, keepdims=True) for rows in (first, second))
    return np.allclose(first, second, rtol=STRUCTURE_TOLERANCE, atol=STRUCTURE_TOLERANCE**2)
