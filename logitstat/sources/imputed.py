"""Multiply imputed data, stored as one copy of each column and a donor index for each imputed cell."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import find_transform_calls, parse_code
from logitstat.formula.spec import ModelSpec, require_rowwise
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array

type DatasetTransform = Callable[[MemoryDataset], MemoryDataset]


class ImputedColumn(NamedTuple):
    """A column whose cells at `missing_rows` copy other cells of `values`.

    Attributes
    ----------
    values
        The rows of the data, followed by any imputed values that another tool supplied.
    missing_rows : (missing_count,)
    donors : (imputation_count, missing_count)
        The index in `values` that fills each cell.
    """

    values: Column
    missing_rows: Array
    donors: Array

    def get_source_rows(self, row_count: int, imputation_index: int | None) -> Array:
        """Return the index in `values` of each row. None interleaves the imputations, row by row."""
        source_rows, rows = np.arange(row_count), self.missing_rows
        indices = rows % len(self.donors) if imputation_index is None else imputation_index
        source_rows[rows] = self.donors[indices, np.arange(len(rows))]
        return source_rows

    def build_column(self, row_count: int, imputation_index: int | None) -> Column:
        return self.values.take_rows(self.get_source_rows(row_count, imputation_index))


def interleave_imputations(frame: Frame, columns: Mapping[str, ImputedColumn]) -> Frame:
    """Return one completed frame, whose row `i` is from imputation `i % imputation_count`.

    It is a systematic sample of the stacked imputations, and supplies the knots, levels and quartiles that
    all of them share. No estimate is computed from it.
    """
    return frame.replace_columns(
        {name: column.build_column(len(frame), None) for name, column in columns.items()}
    )


def validate_imputed_factors(factors: Iterable[Factor], imputed_names: Collection[str]) -> None:
    """Raise DataError unless each fitted factor has the same meaning in every imputation."""
    for factor in factors:
        if any(name in imputed_names for name in factor.info.columns):
            require_rowwise([factor], "each imputation")


def validate_unsupervised(spec: ModelSpec) -> None:
    """Raise DataError for a transform that is learned from the outcome, which is a form of selection."""
    for factor in spec.factors.values():
        calls = find_transform_calls(parse_code(factor.code)) if factor.info.has_transform else ()
        if any(transform.uses_outcome for _, transform in calls):
            raise DataError(
                f"{factor.name} is learned from the outcome, so each imputation would give another model. "
                "Use pd.cut with fixed edges, or fit the incomplete data, where missing values get a bin."
            )


@dataclass(frozen=True)
class ImputedDatasets:
    """The dataset of each imputation, built on demand with the rows and the Design of `interleaved`.

    `transforms` derive another model's dataset from each, such as that of a crude model.
    """

    interleaved: MemoryDataset
    columns: Mapping[str, ImputedColumn]
    imputation_count: int
    transforms: tuple[DatasetTransform, ...] = ()

    @classmethod
    def from_dataset(
        cls, interleaved: MemoryDataset, columns: Mapping[str, ImputedColumn], imputation_count: int
    ) -> ImputedDatasets:
        design, spec = interleaved.design, interleaved.spec
        factors = [*design.factors.values(), *design.roles.values()]
        columns = {name: column for name, column in columns.items() if name in spec.columns}
        validate_imputed_factors(factors, columns)
        spec = replace(spec, factors=design.factors, roles=design.roles, fitted_factors=frozenset(factors))
        return cls(replace(interleaved, spec=spec).drop_unused_columns(), columns, imputation_count)

    def count_imputed_cells(self) -> dict[str, int]:
        """Return the number of imputed values of each column, in the rows that the model uses."""
        kept_mask = self.interleaved.kept_mask
        counts = {
            name: len(column.missing_rows) if kept_mask is None else int(kept_mask[column.missing_rows].sum())
            for name, column in self.columns.items()
        }
        return {name: count for name, count in counts.items() if count}

    def add_transform(self, transform: DatasetTransform) -> ImputedDatasets:
        return replace(self, transforms=(*self.transforms, transform))

    def build_dataset(self, imputation_index: int | None) -> MemoryDataset:
        """Return the dataset of one imputation, or for None the interleaved one."""
        dataset = self.interleaved
        if imputation_index is not None:
            kept_rows = slice(None) if dataset.kept_mask is None else dataset.kept_mask
            row_count = len(dataset.original)
            columns = {
                name: column.values.take_rows(column.get_source_rows(row_count, imputation_index)[kept_rows])
                for name, column in self.columns.items()
            }
            dataset = replace(dataset, frame=dataset.frame.replace_columns(columns))
            dataset = dataset.rebuild_design(dataset.spec)
            _validate_same_design(self.interleaved, dataset, imputation_index)
        for transform in self.transforms:
            dataset = transform(dataset)
        return dataset


def _validate_same_design(expected: MemoryDataset, actual: MemoryDataset, imputation_index: int) -> None:
    if len(actual.frame) != len(expected.frame):
        raise DataError(f"imputations[{imputation_index}] has other usable rows than the other imputations.")
    expected_levels, actual_levels = (
        {name: coding.levels or () for name, coding in design.codings.items()}
        | {design.outcome.name: design.outcome.labels}
        for design in (expected.design, actual.design)
    )
    for name, levels in expected_levels.items():
        if levels != actual_levels[name]:
            differences = set(levels) ^ set(actual_levels[name]) or levels
            raise DataError(
                f"The levels of {name} differ between imputations, so their coefficients cannot be pooled. "
                f"Merge {format_list(sorted(differences, key=str))} with another level."
            )
