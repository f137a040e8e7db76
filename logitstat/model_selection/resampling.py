"""Resamples of a dataset, and the loop that repeats a FitProcedure on them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from logitstat.errors import DataError
from logitstat.estimation.estimate import Fit
from logitstat.estimation.gee import GeneralizedEstimatingEquations
from logitstat.estimation.procedure import FitProcedure
from logitstat.formula.expressions import Factor
from logitstat.formula.spec import ModelSpec
from logitstat.frames.columns import read_column
from logitstat.frames.frame import Frame
from logitstat.linalg.block import Block
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.typing import Array


class Subsample(NamedTuple):
    """Rows of a dataset, with the observations that each contributes.

    `counts` is `(1, row_count)` for copies, or with trials `(2, row_count)` for non-events and events.
    """

    row_indices: Array
    counts: Array

    @classmethod
    def from_counts(cls, counts: Array) -> Subsample:
        row_indices = np.flatnonzero(counts.any(axis=0))
        return cls(row_indices, counts.take(row_indices, axis=1))

    def select_block(self, block: Block) -> Block:
        """Return these rows of a block in data order, with their counts as weights."""
        block = block.take_rows(self.row_indices)
        totals = self.counts.sum(axis=0)
        if block.frequency_weights is None and block.trials is None and (totals == 1).all():
            return block
        weights = block.apply_weights(totals / _count_block_rows(block).sum(axis=0))
        if block.trials is None:
            return replace(block, weights=weights, frequency_weights=totals)
        return replace(
            block, y=self.counts[1] / totals, weights=weights, frequency_weights=None, trials=totals
        )

    def select_frame(self, dataset: MemoryDataset) -> Frame:
        """Return these rows of the dataset's frame, with the count columns that `adapt_roles` names."""
        frame, roles = dataset.frame.take_rows(self.row_indices), dataset.design.roles
        columns = {}
        if "trials" in roles:
            columns = {"trials": self.counts.sum(axis=0), "outcome": self.counts[1]}
        elif "freq_weights" in roles:
            columns = {"freq_weights": self.counts[0]}
        return frame.replace_columns(
            {_get_count_name(role): read_column(values, role) for role, values in columns.items()}
        )


class Split(NamedTuple):
    train: Subsample
    test: Subsample


class Splitter(Protocol):
    def generate_splits(self, dataset: MemoryDataset) -> Iterator[Split]: ...


def fit_resamples(
    procedure: FitProcedure, dataset: MemoryDataset, splitter: Splitter
) -> Iterator[tuple[Fit, Split]]:
    """Repeat the whole procedure, including the transforms and levels, on each training sample."""
    spec = generalize_spec(procedure, dataset)
    for split_number, split in enumerate(splitter.generate_splits(dataset), 1):
        try:
            train = dataset.read_subset(spec, split.train.select_frame(dataset), split.train.row_indices)
        except DataError as error:
            raise DataError(
                f"The training rows of fold {split_number} cannot be fitted; change folds=. {error}"
            ) from None
        yield procedure.fit(train, should_warn=False), split


def get_row_counts(dataset: MemoryDataset) -> Array:
    """Return the `Subsample.counts` of the whole dataset."""
    return dataset.source.map_rows(_count_block_rows)


def adapt_roles(roles: dict[str, Factor]) -> dict[str, Factor]:
    """Read counts from the columns of `Subsample.select_frame`, since predictors may use the originals."""
    if "trials" in roles:  # frequency weights are multiplied into the counts
        roles = {role: factor for role, factor in roles.items() if role != "freq_weights"}
    count_roles = ("trials", "outcome") if "trials" in roles else ("freq_weights",)
    return {
        role: build_resampled_role(role, factor) if role in count_roles else factor
        for role, factor in roles.items()
    }


def build_resampled_role(role: str, factor: Factor) -> Factor:
    """Return a factor that reads the role from a column which only resamples have."""
    return Factor(factor.name, f"Q({_get_count_name(role)!r})", factor.text)


def _get_count_name(role: str) -> str:
    return f"resampled {role}="


def _count_block_rows(block: Block) -> Array:
    counts = (
        np.ones((1, len(block)))
        if block.trials is None
        else np.rint(np.array([1 - block.y, block.y]) * block.trials)
    )
    return counts if block.frequency_weights is None else counts * block.frequency_weights


def generalize_spec(procedure: FitProcedure, dataset: MemoryDataset) -> ModelSpec:
    """Remove reference levels, which a resample may lack, and fix the event or the class order."""
    spec, outcome, codings = dataset.spec, dataset.design.outcome, dataset.design.codings
    has_repeated_trials = "trials" in spec.roles and "freq_weights" in spec.roles
    if has_repeated_trials and isinstance(procedure.estimator, GeneralizedEstimatingEquations):
        raise DataError(
            "Resampling merges the copies of a row with trials=, which would change the working correlation "
            "of GEE. Repeat the rows instead of passing freq_weights=."
        )
    choices = {"binary": next(reversed(outcome.labels), None), "ordered": outcome.labels, "count": outcome}
    contrasts = {
        name: value for name, value in spec.contrasts.items() if name in codings and codings[name].matrices
    }
    options = replace(spec.options, reference={}, outcome_choice=choices.get(outcome.kind))
    return replace(spec, options=options, contrasts=contrasts, roles=adapt_roles(spec.roles))
