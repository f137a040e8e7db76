"""The likelihood-ratio test of two fits, after verifying from their columns that they are nested."""

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.mixed import MarginalMaximumLikelihood
from logitstat.inference.hypothesis import Test, make_test, require_likelihood, to_chi2_statistic
from logitstat.inference.variance_components import to_boundary_test
from logitstat.linalg.block import Block
from logitstat.solvers.basis import find_basis
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.memory_source import MemorySource
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

MIN_PROBE_PRECISION = 1e-11  # relative rounding error of a combination of columns; R's aliasing tolerance


def compute_nested_test(
    smaller: Estimate, larger: Estimate, smaller_dataset: MemoryDataset, larger_dataset: MemoryDataset
) -> Test:
    """Return the likelihood-ratio test, or the F test for least squares."""
    for estimate in (smaller, larger):
        require_likelihood(estimate, "likelihood-ratio test", "wald_test() on the larger model")
        if estimate.firth:
            raise DataError(
                "Two Firth fits have different penalties, so their likelihoods are not comparable. "
                "Use anova() on the larger model."
            )
    if smaller.model.without_random_effects.family != larger.model.without_random_effects.family:
        raise DataError(
            "The models are not nested: they are of different kinds, "
            f"{smaller.model.name} and {larger.model.name}."
        )
    if not smaller_dataset.frame.index.equals(larger_dataset.frame.index):
        raise DataError(
            f"The models were not fitted to the same rows in the same order ({len(smaller_dataset.frame):,} "
            f"and {len(larger_dataset.frame):,} rows). Drop the rows with a missing value in either model, "
            "then refit both."
        )
    if not has_same_observations(smaller_dataset, larger_dataset):
        raise DataError("The models were not fitted to the same outcome, weights and groups.")
    if smaller.rank > larger.rank:
        raise DataError(
            "The first model has more coefficients than the second. Call lr_test(smaller, larger)."
        )
    if names := _find_terms_outside_span(smaller_dataset, larger_dataset, larger):
        raise DataError(
            "The models are not nested: the columns of the larger model do not span "
            f"{format_list(names, quote=False)}. Compare their AIC instead."
        )
    smaller_entries, larger_entries = map(_list_covariance_entries, (smaller_dataset, larger_dataset))
    if not smaller_entries <= larger_entries:
        raise DataError(
            "The models are not nested: the larger model lacks a random effect or a correlation of the "
            "smaller. Compare their AIC instead."
        )
    if smaller.rank == larger.rank:
        raise DataError("The two fits are the same model, so the test has 0 degrees of freedom.")
    if smaller.mixed and larger.mixed and smaller.mixed.node_count != larger.mixed.node_count:
        # The error of the approximation cancels only if both likelihoods use the same one.
        estimator = MarginalMaximumLikelihood(larger.mixed.node_count)
        smaller = estimator.fit(smaller.model, smaller_dataset).estimate
    chi2 = to_chi2_statistic(larger, larger.loglik - smaller.loglik)
    test = make_test(larger, chi2, int(larger.rank - smaller.rank))
    adds_variance = any(len(entry) == 1 for entry in larger_entries - smaller_entries)
    return to_boundary_test(test) if adds_variance else test


def _list_covariance_entries(dataset: MemoryDataset) -> set[frozenset[tuple[bytes, bytes]]]:
    """Return each variance as one random effect, and each covariance as two, identified by their data."""
    layout = dataset.design.random_layout
    effects = [
        (dataset.groupings[grouping].codes.tobytes(), dataset.source.block.random_design[column].tobytes())
        for column, grouping in enumerate(layout.column_groupings)
    ]
    return {frozenset((effects[i], effects[j])) for block in layout.blocks for i in block for j in block}


def has_same_observations(first: MemoryDataset, second: MemoryDataset) -> bool:
    """Return whether two datasets have the same rows, outcomes, weights and matched groups."""
    return first.frame.index.equals(second.frame.index) and all(
        np.array_equal(getattr(first.source.block, name), getattr(second.source.block, name))
        for name in ("y", "weights", "groups")
    )


def _find_terms_outside_span(
    smaller_dataset: MemoryDataset, larger_dataset: MemoryDataset, larger: Estimate
) -> list[str]:
    """Name the smaller model's terms, and its offset, that the larger model's columns do not span."""
    terms = smaller_dataset.design.terms
    smaller_block, larger_block = smaller_dataset.source.block, larger_dataset.source.block
    # With probability 1, a span that contains a random combination of a term's columns contains them all.
    rng, combinations = np.random.default_rng(0), np.zeros((len(terms), smaller_block.column_count))
    for combination, term in zip(combinations, terms, strict=True):
        combination[term.columns] = rng.normal(size=len(term.columns))
    offset_difference = _get_offset(smaller_block) - _get_offset(larger_block)
    probes = np.vstack([smaller_block.multiply_vector(combinations), offset_difference])
    probe_columns = larger_block.column_count + np.arange(len(probes))
    augmented = larger_block.replace_columns(probe_columns, Block((probes,)))
    probe_precision = np.full(len(probes), max(smaller_dataset.design.precision.max(), MIN_PROBE_PRECISION))
    basis, _ = find_basis(
        MemorySource(augmented, larger_dataset.source.order),
        np.arange(augmented.column_count),
        np.append(larger_dataset.design.precision, probe_precision),
        larger.family.difference_within_groups,
    )
    names = [*(term.name for term in terms), "the offset"]
    return [name for name, column in zip(names, probe_columns, strict=True) if column in basis.kept_columns]


def _get_offset(block: Block) -> Array:
    return np.zeros(len(block)) if block.offset is None else block.offset
