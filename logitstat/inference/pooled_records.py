"""Pooling of the records that only some fits have: matching, random effects and working correlations."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import GEEInfo, GroupEffects, MatchingInfo, MixedInfo
from logitstat.solvers.mixed.structure import find_diagonal_parameters


def pool_matching(records: Sequence[MatchingInfo]) -> MatchingInfo:
    return MatchingInfo(*np.mean([astuple(record) for record in records], axis=0).tolist())


def pool_gee(records: Sequence[GEEInfo]) -> GEEInfo:
    return replace(
        records[0],
        parameters=np.mean([record.parameters for record in records], axis=0),
        dispersion=float(np.mean([record.dispersion for record in records])),
        qic=np.nan,
    )


def normalize_factor_signs(estimate: Estimate) -> Estimate:
    """Make the diagonal of a mixed model's covariance factor nonnegative, so that fits can be averaged."""
    if estimate.mixed is None:
        return estimate
    basis, coefficient_count = estimate.mixed.factor_basis, len(estimate.design.names)
    diagonal = estimate.params[coefficient_count + find_diagonal_parameters(basis)]
    factor_columns = basis.any(axis=1).argmax(axis=1)
    signs = np.append(np.ones(coefficient_count), np.where(diagonal < 0, -1.0, 1.0)[factor_columns])
    covariance = replace(estimate.covariance, factor=estimate.covariance.factor * signs)
    return replace(estimate, params=estimate.params * signs, covariance=covariance)


def pool_mixed(records: Sequence[MixedInfo]) -> MixedInfo:
    first = records[0]
    if not all(np.array_equal(record.factor_basis, first.factor_basis) for record in records):
        raise DataError(
            "A random slope of an imputed column cannot be pooled, because imputations with one common slope "
            "bias its variance toward 0. Remove that slope, or drop the rows where its column is missing."
        )
    effects_by_grouping = zip(*(record.effects for record in records), strict=True)
    return replace(
        first,
        node_count=max(record.node_count for record in records),
        fixed_loglik=np.nan,
        pearson_chi2=float(np.mean([record.pearson_chi2 for record in records])),
        effects=tuple(map(_pool_group_effects, effects_by_grouping)),
    )


def _pool_group_effects(records: Sequence[GroupEffects]) -> GroupEffects:
    modes = np.array([record.modes for record in records])
    within = np.mean([record.std_devs**2 for record in records], axis=0)
    total = within + (1 + 1 / len(records)) * modes.var(axis=0, ddof=1)
    return replace(records[0], modes=modes.mean(axis=0), std_devs=np.sqrt(total))
