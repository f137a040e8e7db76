"""CompletedData: the imputations of a frame, with a record of the models that produced them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from logitstat.formula.design import Design
from logitstat.frames.frame import Frame
from logitstat.sources.imputed import ImputedColumn
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class ImputationModel:
    """The variables and terms that the imputations preserve, which limit the valid analyses.

    Attributes
    ----------
    methods
        The method of each incomplete column.
    predictor_names, factor_names
        The columns in the imputation models, and those of them that enter with one term for each level.
    unused_reasons
        Why each other column is neither imputed nor a predictor.
    design
        The terms of `formula=`, if it was given.
    cluster_level_names
        The columns that are constant within clusters. Their imputation does not use the formula.
    structure
        Sentences on the strata, weights and clusters.
    traces
        For each incomplete column, the mean and the standard deviation of its imputed values (level codes for
        labels), `(2, imputation_count, iteration_count)`.
    """

    iteration_count: int
    seed: int
    methods: Mapping[str, str]
    predictor_names: tuple[str, ...]
    factor_names: frozenset[str]
    unused_reasons: Mapping[str, str]
    design: Design | None
    cluster_level_names: frozenset[str]
    structure: tuple[str, ...]
    traces: Mapping[str, Array] = field(repr=False)


@dataclass(frozen=True)
class CompletedData:
    """`model` is None for frames that another tool completed."""

    frame: Frame
    columns: Mapping[str, ImputedColumn]
    imputation_count: int
    model: ImputationModel | None = None
    variable_labels: Mapping[str, str] = field(default_factory=dict)
