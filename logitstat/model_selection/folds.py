"""Seeded, stratified assignment of observations to cross-validation folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.spec import require_rowwise
from logitstat.frames.identifiers import renumber_by_appearance
from logitstat.model_selection.resampling import Split, Subsample, get_row_counts
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.call_context import track_progress
from logitstat.utils.typing import Array, ColumnArgument
from logitstat.utils.validation import validate_count

# Above both limits, copies are assigned by multinomial draws, without expansion.
MAX_EXPANDED_COPIES = 2_000_000
MAX_EXPANDED_COPIES_PER_UNIT = 4
MAX_OUTCOME_STRATA = 10


class FoldAssignment(NamedTuple):
    """Copies of one cell that share a fold. A cell is a row, or with trials its events or its non-events."""

    cell_indices: Array
    fold_indices: Array
    copy_counts: Array


@dataclass(frozen=True)
class KFold:
    """Folds that keep matched groups and clusters together, and divide the copies of other rows.

    Row labels take precedence: "folds" gives each row's fold, and "groups" replaces the clusters.
    With `allows_fewer_folds`, a resample that has too few groups for `fold_count` gets one fold for each.
    """

    fold_count: int = 10
    seed: int = 0
    allows_fewer_folds: bool = False

    def __post_init__(self) -> None:
        validate_count("folds", self.fold_count, 2)
        validate_count("seed", self.seed, 0)

    def generate_splits(self, dataset: MemoryDataset) -> Iterator[Split]:
        design = dataset.design
        require_rowwise([*design.factors.values(), *design.roles.values()], "splitting the rows into folds")
        counts = get_row_counts(dataset)
        cell_indices, fold_indices, copy_counts = self._assign_cells(dataset, counts)
        for fold_index in track_progress(range(fold_indices.max() + 1), "folds"):
            is_held_out = fold_indices == fold_index
            test_counts = np.bincount(cell_indices[is_held_out], copy_counts[is_held_out], counts.size)
            test_counts = test_counts.reshape(counts.shape)
            yield Split(Subsample.from_counts(counts - test_counts), Subsample.from_counts(test_counts))

    def prepare_for_resampling(self, dataset: MemoryDataset) -> KFold:
        """Validate the folds of `dataset`, and return a splitter that also accepts its smaller resamples."""
        counts = get_row_counts(dataset)
        if dataset.row_labels:
            self._assign_cells(dataset, counts)
        else:
            self._validate_unit_count(int(counts.sum()))
        return replace(self, allows_fewer_folds=True)

    def _assign_cells(self, dataset: MemoryDataset, counts: Array) -> FoldAssignment:
        cell_indices = np.flatnonzero(counts)
        row_indices, copy_counts = cell_indices % counts.shape[1], counts.ravel()[cell_indices]
        labels = dataset.row_labels
        if "folds" in labels:
            fold_indices = np.unique(labels["folds"], return_inverse=True)[1]
            if fold_indices.any():
                return FoldAssignment(cell_indices, fold_indices[row_indices], copy_counts)
            if not self.allows_fewer_folds:
                raise DataError(
                    "folds= puts every row in the same fold. Cross-validation requires two or more."
                )

        y = dataset.source.map_rows(lambda block: block.y)
        groups = labels.get("groups", labels.get("clusters"))
        if groups is not None:
            units = renumber_by_appearance(groups)
            fold_indices = self._assign_units(
                self._stratify_outcome(np.bincount(units, y) / np.bincount(units))
            )
            return FoldAssignment(cell_indices, fold_indices[units][row_indices], copy_counts)

        if "groups" in dataset.design.roles:  # a frequency weight repeats a whole matched group
            units = renumber_by_appearance(dataset.source.map_rows(lambda block: block.groups))
            sizes = np.bincount(units)
            strata = self._stratify_outcome(np.bincount(units, y) / sizes)
            unit_indices, fold_indices, unit_counts = self._assign_copies(
                strata, np.bincount(units, counts[0]) / sizes
            )
            row_indices, entry_indices = list_unit_rows(unit_indices, units)
            return FoldAssignment(row_indices, fold_indices[entry_indices], unit_counts[entry_indices])

        if len(counts) > 1:
            strata = cell_indices // counts.shape[1]
        else:
            strata = y if dataset.design.outcome.labels else self._stratify_outcome(y)
        assignment = self._assign_copies(strata, copy_counts)
        return assignment._replace(cell_indices=cell_indices[assignment.cell_indices])

    def _assign_copies(self, strata: Array, copy_counts: Array) -> FoldAssignment:
        """Assign each copy of each unit independently, as if the units were repeated."""
        copy_counts = copy_counts.astype(np.int64)
        if copy_counts.sum() <= max(MAX_EXPANDED_COPIES, MAX_EXPANDED_COPIES_PER_UNIT * len(copy_counts)):
            unit_indices = np.repeat(np.arange(len(copy_counts)), copy_counts)
            return FoldAssignment(
                unit_indices, self._assign_units(strata[unit_indices]), np.ones(len(unit_indices))
            )
        self._validate_unit_count(int(copy_counts.sum()))
        shares = np.full(self.fold_count, 1 / self.fold_count)
        table = np.random.default_rng(self.seed).multinomial(copy_counts, shares)
        unit_indices, fold_indices = np.nonzero(table)
        return FoldAssignment(unit_indices, fold_indices, table[unit_indices, fold_indices])

    def _assign_units(self, strata: Array) -> Array:
        """Return each unit's fold. Cycling through the folds within strata gives each fold its share."""
        if not (self.allows_fewer_folds and len(strata) > 1):
            self._validate_unit_count(len(strata))
        permutation = np.random.default_rng(self.seed).permutation(len(strata))
        order = permutation[np.argsort(strata[permutation], kind="stable")]
        fold_indices = np.empty(len(strata), dtype=int)
        fold_indices[order] = np.arange(len(strata)) % self.fold_count
        return fold_indices

    def _stratify_outcome(self, values: Array) -> Array:
        """Return quantile strata. Values that are tied on a boundary form their own stratum."""
        stratum_count = np.clip(len(values) // (2 * self.fold_count), 2, MAX_OUTCOME_STRATA)
        edges = np.quantile(values, np.arange(1, stratum_count) / stratum_count)
        return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")

    def _validate_unit_count(self, unit_count: int) -> None:
        if self.fold_count > unit_count:
            raise DataError(
                f"folds must not exceed the number of observations or groups ({unit_count:,}), "
                f"but is {self.fold_count:,}."
            )


def list_unit_rows(unit_indices: Array, row_units: Array) -> tuple[Array, Array]:
    """Return the rows of each entry of `unit_indices` in turn, and the index of the entry for each row."""
    sizes = np.bincount(row_units)
    lengths = sizes[unit_indices]
    entry_indices = np.repeat(np.arange(len(unit_indices)), lengths)
    offsets = np.arange(len(entry_indices)) - (np.cumsum(lengths) - lengths)[entry_indices]
    starts = (np.cumsum(sizes) - sizes)[unit_indices][entry_indices]
    return np.argsort(row_units, kind="stable")[starts + offsets], entry_indices


def prepare_folds(
    dataset: MemoryDataset, folds: int | ColumnArgument, groups: ColumnArgument | None, seed: int
) -> tuple[MemoryDataset, KFold]:
    """Return the dataset with the row labels that `folds` and `groups` give, and the splitter."""
    if isinstance(folds, str) or np.ndim(folds):
        if groups is not None:
            raise DataError("Pass either groups= or each row's fold in folds=, not both.")
        return dataset.add_row_labels("folds", folds), KFold(seed=seed)
    if groups is not None:
        dataset = dataset.drop_row_labels("folds").add_row_labels("groups", groups)
    return dataset, KFold(folds, seed)  # type: ignore[arg-type]  # KFold validates it
