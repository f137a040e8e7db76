"""The strata, sampling units and replicates of a survey, read from all rows before any is dropped.

A cell is a distinct pair of stratum and cluster. With clusters it is a PSU. Without them it is a stratum,
whose PSUs are its rows. `Block.clusters` holds the code of each row's cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from logitstat.dataset.filtering import describe_rows, require_numeric
from logitstat.errors import DataError
from logitstat.formula.spec import is_role_column_name
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.frames.identifiers import to_group_levels
from logitstat.linalg.cholesky import equilibrate_matrix
from logitstat.sources.clusters import ClusterInfo
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.formatting import format_count, format_list, format_value
from logitstat.utils.typing import Array

REPLICATE_RANK_TOLERANCE = 1e-10  # squared relative residual norm; the square of the tolerance in R's `degf`
MAX_REPLICATE_SCALE_RATIO = 2.0  # of the mean replicate total to the total weight; it should be near 1


@dataclass(frozen=True)
class StratifiedLayout:
    """The strata and cells that contain an analyzed row.

    Attributes
    ----------
    cell_strata : (cell_count,)
        The index of each cell's stratum.
    unit_counts : (stratum_count,)
        The sampled PSUs, including those with no analyzed row.
    scales : (stratum_count,)
        The multiplier of the stratum's sum of squares: `(1 - n / N) * n / (n - 1)`.
    clusters
        None if each observation is a PSU.
    """

    cell_strata: Array
    unit_counts: Array
    scales: Array
    df: float
    clusters: ClusterInfo | None = None
    has_population_size: bool = False


@dataclass(frozen=True)
class ReplicateLayout:
    """`multipliers`, `(replicate_count, row_count)`, are replicate weights over full-sample weights."""

    names: tuple[str, ...]
    multipliers: Array
    scales: Array
    df: float
    method: str


type SurveyLayout = StratifiedLayout | ReplicateLayout


class DesignRows(NamedTuple):
    """The design values of input rows. A row can represent several, whose number is in `frequencies`."""

    strata: Column | None
    clusters: Column | None
    population_sizes: Array | None
    frequencies: Array | None
    kept_mask: Array | None


def format_column_name(name: object) -> str:
    """Return a column's name, or the keyword that gave its values."""
    return str(name).removesuffix("=")


def read_design_numbers(role: str, name: str, frame: Frame) -> Array:
    """Return a column of finite numbers, 0 or more."""
    label = format_column_name(name)
    values = require_numeric(role, label, _read_complete_column(role, name, frame)).values
    if len(values) and not 0 <= values.min() <= values.max() < np.inf:
        is_invalid = (values < 0) | np.isinf(values)
        raise DataError(
            f"{role} must be finite numbers, 0 or more, but {label} has "
            f"{format_list(np.unique(values[is_invalid]), 4)} in {describe_rows(frame, is_invalid)}."
        )
    return values


def read_design_rows(
    design: SurveyDesign, frame: Frame, kept_mask: Array | None, frequency_name: str | None = None
) -> DesignRows:
    """`design` names its columns, as `bind_survey` returns it."""
    read_design_numbers("weights", str(design.weights), frame)
    strata, clusters = (
        None if name is None else _read_identifiers(role, str(name), frame)
        for role, name in (("strata", design.strata), ("clusters", design.clusters))
    )
    sizes, frequencies = design.population_size, None
    if isinstance(sizes, str):
        sizes = read_design_numbers("population_size", sizes, frame)
    if frequency_name is not None:
        frequencies = read_design_numbers("freq_weights", frequency_name, frame).astype(float)
    population_sizes = None if sizes is None else np.full(len(frame), sizes, dtype=float)
    return DesignRows(strata, clusters, population_sizes, frequencies, kept_mask)


def encode_cells(rows: DesignRows, row_count: int) -> tuple[Array, Array]:
    """Return the cell code of each row, and the index of one row of each cell."""
    keys = np.zeros(row_count, dtype=np.int64)
    for column in (rows.strata, rows.clusters):
        if column is not None:
            keys = keys * len(column.levels) + column.values
    codes, distinct_keys = pd.factorize(keys)
    row_indices = np.empty(len(distinct_keys), dtype=np.intp)
    row_indices[codes] = np.arange(row_count)
    return codes, row_indices


def build_stratified_layout(
    design: SurveyDesign, rows: DesignRows, row_count: int
) -> tuple[StratifiedLayout, Array]:
    """Return the layout, and the cell code of each kept row."""
    codes, row_indices = encode_cells(rows, row_count)
    strata = np.zeros(row_count, dtype=np.int8) if rows.strata is None else rows.strata.values
    cell_strata, observation_counts = strata[row_indices], np.bincount(codes, rows.frequencies)
    unit_counts = np.bincount(
        cell_strata, observation_counts if rows.clusters is None else observation_counts > 0
    )
    fractions = _compute_sampling_fractions(design, rows, strata, unit_counts)

    is_analyzed = np.ones(len(row_indices), dtype=bool)
    if rows.kept_mask is not None:
        is_analyzed = np.bincount(codes[rows.kept_mask], minlength=len(row_indices)) > 0
        codes = (np.cumsum(is_analyzed) - 1)[codes[rows.kept_mask]]
    stratum_codes, cell_strata = np.unique(cell_strata[is_analyzed], return_inverse=True)
    unit_counts, fractions = unit_counts[stratum_codes], fractions[stratum_codes]

    is_single = (unit_counts == 1) & (fractions < 1)
    if is_single.any() and design.single_cluster == "raise" and rows.strata is not None:
        raise DataError(
            f"There is only one PSU in {_describe_strata(design, rows, stratum_codes[is_single])}, so the "
            "variance cannot be estimated there. Merge it with a similar stratum, or pass single_cluster="
            "'center' or 'certainty' to SurveyDesign. To analyze part of a survey, pass all rows, and "
            "subpopulation=."
        )
    scales = (1 - fractions) * unit_counts / np.maximum(unit_counts - 1, 1)
    if design.single_cluster == "certainty":
        scales[is_single] = 0.0
    clusters = None
    if rows.clusters is not None:
        # A label that recurs in several strata does not identify a cluster in new data.
        is_identifier = len(np.unique(rows.clusters.values[row_indices])) == len(row_indices)
        name = str(design.clusters) if is_identifier and not is_role_column_name(str(design.clusters)) else ""
        clusters = ClusterInfo(name, len(cell_strata), int(unit_counts.sum()))
    df = float(design.degrees_of_freedom or unit_counts.sum() - len(unit_counts))
    has_population_size = rows.population_sizes is not None
    return StratifiedLayout(cell_strata, unit_counts, scales, df, clusters, has_population_size), codes


def read_replicate_layout(design: SurveyDesign, frame: Frame, kept_mask: Array | None) -> ReplicateLayout:
    """`kept_mask` must exclude the rows of weight 0."""
    names: Sequence[str] = list(map(str, design.list_replicates()))
    weights = read_design_numbers("weights", str(design.weights), frame)
    replicates = np.array([read_design_numbers("replicate_weights", name, frame) for name in names], float)
    names, totals = list(map(format_column_name, names)), replicates.sum(axis=1)
    if design.weights in names:
        raise DataError(f"replicate_weights includes the full-sample weight {design.weights}. Remove it.")
    if not totals.all():
        raise DataError(f"The replicate weight {names[totals.argmin()]} is 0 in every row. Remove it.")
    ratio = totals.mean() / weights.sum(dtype=float)
    if max(ratio, 1 / ratio) > MAX_REPLICATE_SCALE_RATIO:
        raise DataError(
            f"replicate_weights must be complete weights, but their mean is {ratio:.3g} times that of "
            f"{format_column_name(design.weights)}. If they are adjustment factors, multiply them by it."
        )
    df = design.degrees_of_freedom
    if df is None:
        gram = equilibrate_matrix(replicates @ replicates.T)[0]
        df = lapack.dpstrf(gram, tol=REPLICATE_RANK_TOLERANCE)[2] - 1
    if kept_mask is not None:
        replicates, weights = replicates.compress(kept_mask, axis=1), weights[kept_mask]
    replicates /= weights
    scales = design.compute_replicate_scales()
    return ReplicateLayout(tuple(names), replicates, scales, float(df), str(design.replicate_method))


def _read_complete_column(role: str, name: str, frame: Frame) -> Column:
    column = frame.get_column(name)
    if column.missing is not None:
        advice = "Use 0 for a row that is not in the sample" if "weights" in role else "Fill in the values"
        raise DataError(
            f"{format_column_name(name)} is missing in {describe_rows(frame, column.missing)}, but a survey "
            f"design requires {role} for every row. {advice}, or drop those rows."
        )
    return column


def _read_identifiers(role: str, name: str, frame: Frame) -> Column:
    return to_group_levels(format_column_name(name), _read_complete_column(role, name, frame))


def _describe_strata(design: SurveyDesign, rows: DesignRows, stratum_codes: Array) -> str:
    if rows.strata is None:
        return "the sample"
    labels = format_list([rows.strata.levels[code] for code in stratum_codes], 4)
    noun = "stratum" if len(stratum_codes) == 1 else "strata"
    return f"{noun} {labels} of {format_column_name(design.strata)}"


def _compute_sampling_fractions(
    design: SurveyDesign, rows: DesignRows, strata: Array, unit_counts: Array
) -> Array:
    """Return the share of each stratum's PSUs that was sampled, or 0 without a population size."""
    if rows.population_sizes is None:
        return np.zeros(len(unit_counts))
    is_named = isinstance(design.population_size, str)
    name = format_column_name(design.population_size) if is_named else "population_size"
    sizes = np.full(len(unit_counts), np.inf)
    sizes[strata] = rows.population_sizes
    if not (is_valid := sizes >= unit_counts).all():
        code = is_valid.argmin()
        raise DataError(
            f"{name} is {format_value(sizes[code])} in {_describe_strata(design, rows, code[None])}, which "
            f"has {format_count(unit_counts[code], 'sampled PSU')}. population_size must be the number of "
            "PSUs in the population, not a sampling fraction, and cannot be smaller than the sample."
        )
    if (is_varying := sizes[strata] != rows.population_sizes).any():
        raise DataError(
            f"population_size must be constant within a stratum, but {name} varies in "
            f"{_describe_strata(design, rows, np.unique(strata[is_varying]))}."
        )
    return unit_counts / sizes
