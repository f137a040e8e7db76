"""Bootstrap resamples of a dataset's sampling units: its clusters, matched groups or observations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.frames.identifiers import renumber_by_appearance
from logitstat.model_selection.folds import list_unit_rows
from logitstat.model_selection.resampling import Subsample, get_row_counts
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.survey_layout import ReplicateLayout
from logitstat.utils.typing import Array

# Up to this many copies, or this many for each unit, a draw selects one copy, so that frequency weights give
# the resamples of repeated rows. Beyond both, one multinomial draw has the same distribution.
MAX_ENUMERATED_COPIES = 200_000
MAX_ENUMERATED_COPIES_PER_UNIT = 4


class Resample(NamedTuple):
    """`counts` is as in `Subsample`, for every row. `draws` has the copies drawn, if they are enumerated."""

    counts: Array
    draws: Array | None


class RepeatedRows(NamedTuple):
    """The rows of each draw in turn. `draw_indices` and `copy_indices` have a value for each of them."""

    sample: Subsample
    draw_indices: Array
    copy_indices: Array


@dataclass(frozen=True)
class Strata:
    """The rescaling bootstrap of Rao and Wu (1988): draw n - 1 of a stratum's n PSUs, and scale the weights.

    `unit_strata` is `(unit_count,)`. `sizes` has each stratum's PSUs, including those with no analyzed row.
    """

    unit_strata: Array
    sizes: Array

    @cached_property
    def draw_counts(self) -> Array:
        return np.maximum(self.sizes - 1, 1)

    def draw_copies(self, generator: np.random.Generator, copy_units: Array) -> Array:
        """Return indices into `copy_units`, which has the unit of each copy."""
        copy_strata = self.unit_strata[copy_units]
        analyzed_counts = np.bincount(copy_strata)
        strata = np.repeat(np.arange(len(self.sizes)), self.draw_counts)
        offsets = generator.integers(self.sizes[strata])
        indices = (np.cumsum(analyzed_counts) - analyzed_counts)[strata] + offsets
        return np.argsort(copy_strata, kind="stable")[indices[offsets < analyzed_counts[strata]]]


@dataclass(frozen=True)
class BootstrapUnits:
    """The units that are drawn with replacement. A frequency weight gives a unit several copies.

    Attributes
    ----------
    copy_counts : (unit_count,)
    row_units : (row_count,) or None
        Each row's cluster or matched group. If None, a unit is a row, or its events or its non-events.
    row_counts
        The observations that one copy of a unit has in each of its rows, as in `Subsample`.
    """

    copy_counts: Array
    row_units: Array | None
    row_counts: Array
    description: str
    strata: Strata | None = None

    @classmethod
    def from_dataset(cls, dataset: MemoryDataset) -> BootstrapUnits:
        survey = dataset.survey
        if isinstance(survey, ReplicateLayout):
            raise DataError(
                "validate_bootstrap() requires the strata and clusters of a survey, which replicate weights "
                "do not identify. Use evaluate() on other data."
            )
        is_stratified = survey is not None and len(survey.unit_counts) > 1
        counts, labels = get_row_counts(dataset), dataset.row_labels
        if (clusters := labels.get("groups", labels.get("clusters"))) is not None:
            row_units = renumber_by_appearance(clusters)
            units = cls(np.ones(row_units.max() + 1, dtype=int), row_units, counts, "clusters")
        elif "groups" in dataset.design.roles:
            row_units = renumber_by_appearance(dataset.source.map_rows(lambda block: block.groups))
            first_rows = np.unique(row_units, return_index=True)[1]
            units = cls(counts[0, first_rows].astype(int), row_units, np.ones_like(counts), "matched groups")
        elif is_stratified:  # a PSU is one copy of a row, with all its trials
            frequencies = dataset.source.block.frequency_weights
            copy_counts = (
                np.ones(counts.shape[1], dtype=int) if frequencies is None else frequencies.astype(int)
            )
            units = cls(copy_counts, np.arange(len(copy_counts)), counts / copy_counts, "observations")
        else:
            units = cls(counts.T.ravel().astype(int), None, np.ones_like(counts), "observations")
        if units.total_count < 2:
            raise DataError(f"The bootstrap requires at least two {units.description}, but there is one.")
        if survey is None or not is_stratified:
            return units
        unit_strata = np.empty(len(units.copy_counts), dtype=np.intp)
        unit_strata[units.row_units] = survey.cell_strata[
            dataset.source.map_rows(lambda block: block.clusters)
        ]
        description = f"{units.description} in {len(survey.unit_counts):,} strata"
        codes = renumber_by_appearance(unit_strata)
        sizes = np.empty(codes.max() + 1, dtype=int)
        sizes[codes] = survey.unit_counts[unit_strata]
        return replace(units, description=description, strata=Strata(codes, sizes))

    @cached_property
    def weight_scales(self) -> Array | None:
        """The factor by which a resample multiplies each row's sampling weight, if there are strata."""
        if self.strata is None:
            return None
        return (self.strata.sizes / self.strata.draw_counts)[self.strata.unit_strata[self.row_units]]

    @cached_property
    def total_count(self) -> int:
        return int(self.copy_counts.sum())

    @cached_property
    def _copy_units(self) -> Array:
        return np.repeat(np.arange(len(self.copy_counts)), self.copy_counts)

    def draw_resample(self, generator: np.random.Generator) -> Resample:
        unit_count, total_count, draws = len(self.copy_counts), self.total_count, None
        if self.strata is not None:
            draws = self.strata.draw_copies(generator, self._copy_units)
        elif total_count <= max(MAX_ENUMERATED_COPIES, MAX_ENUMERATED_COPIES_PER_UNIT * unit_count):
            draws = generator.integers(total_count, size=total_count)
        if draws is None:
            draw_counts = generator.multinomial(total_count, self.copy_counts / total_count)
        else:
            draw_counts = np.bincount(self._copy_units[draws], minlength=unit_count)
        if self.row_units is None:
            return Resample(self.row_counts * draw_counts.reshape(-1, len(self.row_counts)).T, draws)
        return Resample(self.row_counts * draw_counts[self.row_units], draws)

    def repeat_rows(self, draws: Array) -> RepeatedRows:
        draws = np.sort(draws)
        units = self._copy_units[draws]
        if self.row_units is None:
            row_indices, cell_indices = np.divmod(units, len(self.row_counts))
            counts = np.eye(len(self.row_counts))[:, cell_indices]
            return RepeatedRows(Subsample(row_indices, counts), np.arange(len(draws)), draws)
        row_indices, draw_indices = list_unit_rows(units, self.row_units)
        sample = Subsample(row_indices, self.row_counts[:, row_indices])
        return RepeatedRows(sample, draw_indices, draws[draw_indices])
