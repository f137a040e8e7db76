"""The records that a fit produces, and the estimator interface."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from logitstat.covariance.base import Covariance, CovarianceEstimator, ModelBasedCovariance
from logitstat.dataset.sample import SampleSummary
from logitstat.estimation.metadata import (
    FirthInfo,
    GEEInfo,
    MatchingInfo,
    MixedInfo,
    PenaltyInfo,
    PoolingInfo,
    SelectionInfo,
)
from logitstat.estimation.registry import ModelInfo
from logitstat.estimation.scorecard_info import ScorecardInfo
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.families.base import Family
from logitstat.families.effect_scales import EffectScale
from logitstat.families.mixed import MixedFamily
from logitstat.formula.design import Design
from logitstat.solvers.cone import SeparatingCone
from logitstat.solvers.problem import Solution, to_reported_params
from logitstat.sources.base import Dataset
from logitstat.utils.typing import Array, Label


@dataclass(frozen=True)
class Estimate:
    """The outcome of a fit, without per-row data. This is the record that is saved.

    Arrays are over the family's parameters, in the design's coordinates.

    Attributes
    ----------
    params : (parameter_count,)
        Always finite: 0 where aliased, and under separation the fit to the rows that are not separated.
    relations : (aliased_count, column_count)
        For each of `aliased_columns`, coefficients `r` with `X @ r == 0` to within `relation_tolerances`.
    loglik, null_loglik
        Kernels without constants. For least squares, minus half a sum of squares. Both are NaN after GEE.
        The null model of a mixed model requires another fit, so its value is NaN until the model is saved.
    boundary_row_count
        The number of rows whose fitted probability a constraint holds at 0 or 1.
    population_event_rate
        The rate that `adjust_intercept` moved the intercept to.
    scorecard
        Present only in the file of a scorecard.
    arrays, variables
        Statistics that are computed from the rows on demand, and filled in before saving.
    """

    model: ModelInfo
    design: Design
    sample: SampleSummary
    params: Array
    covariance: Covariance
    aliased_columns: tuple[int, ...]
    relations: Array
    relation_tolerances: Array
    cone: SeparatingCone
    rank: float
    null_rank: int
    loglik: float
    null_loglik: float
    iteration_count: int
    notes: tuple[str, ...] = ()
    boundary_row_count: int = 0
    matching: MatchingInfo | None = None
    firth: FirthInfo | None = None
    penalty: PenaltyInfo | None = None
    selection: SelectionInfo | None = None
    population_event_rate: float | None = None
    scorecard: ScorecardInfo | None = None
    mixed: MixedInfo | None = None
    gee: GEEInfo | None = None
    pooling: PoolingInfo | None = None
    arrays: dict[str, Array] = field(default_factory=dict)
    variables: dict[str, VariableSummary] = field(default_factory=dict)

    @cached_property
    def family(self) -> Family:
        family = self.model.build_family(self.design, self.cone.directions[0] if self.is_separated else None)
        if isinstance(family, MixedFamily) and self.mixed:
            return replace(family, factor_basis=self.mixed.factor_basis)
        return family

    @property
    def mixed_family(self) -> MixedFamily:
        assert isinstance(self.family, MixedFamily)
        return self.family

    def to_reported(self, params: Array, absolute: bool = False) -> Array:
        """Map parameters, along the last axis, to the reported coefficients."""
        design = self.design
        return to_reported_params(
            self.family, len(design.names), design.intercept_index, design.intercept_value, params, absolute
        )

    @cached_property
    def coefficient_columns(self) -> Array:
        """The design column of each reported coefficient, or -1 for a cut-point."""
        return _get_coefficient_columns(self.design, self.family)

    @cached_property
    def names(self) -> list[str]:
        return get_coefficient_names(self.design, self.family)

    @cached_property
    def classes(self) -> list[Label]:
        """The class of each equation of a multinomial model. Empty for other models."""
        outcome = self.design.outcome
        if outcome.kind != "classes":
            return []
        return [label for index, label in enumerate(outcome.labels) if index != outcome.base_index]

    @property
    def full_names(self) -> list[str]:
        """Unique coefficient names: "class:name" in a multinomial model."""
        if not self.classes:
            return self.names
        return [f"{label}:{name}" for label in self.classes for name in self.design.names]

    @property
    def effect_scale(self) -> EffectScale:
        """The effect measure that a difference of linear predictors estimates."""
        return self.family.effect_scale

    @property
    def effect_scope(self) -> str:
        """The label that distinguishes the effects of a mixed model from those of GEE. Otherwise empty."""
        return "cluster-specific" if self.mixed else "population-averaged" if self.gee else ""

    @property
    def predicts_risk(self) -> bool:
        """Whether the model predicts the probability of one event."""
        return self.model.without_random_effects.is_glm and self.family.is_probability

    @property
    def is_separated(self) -> bool:
        return len(self.cone.directions) > 0

    @property
    def has_sampling_weights(self) -> bool:
        return "sampling_weights" in self.design.roles

    @property
    def has_covariance(self) -> bool:
        return self.penalty is None

    @property
    def is_robust(self) -> bool:
        return self.covariance.is_robust

    @property
    def supports_firth(self) -> bool:
        """Whether Firth's method applies to the same model and data, so that advice can recommend it."""
        is_independent = not (self.has_sampling_weights or self.covariance.cluster_count or self.gee)
        return self.model.supports_firth and is_independent

    @property
    def supports_penalty(self) -> bool:
        """Whether `fit_penalized` applies to the same model and data."""
        return self.model.supports_penalty and self.pooling is None

    @property
    def within_factor(self) -> Array:
        """The covariance factor without the variance that missing values add."""
        factor = self.covariance.factor
        return factor if self.pooling is None else factor[: -self.pooling.imputation_count]

    @property
    def df(self) -> float | None:
        return self.covariance.df


class Estimator(Protocol):
    """A method of point estimation: maximum likelihood, Firth's method, a penalty or a selection."""

    def fit(self, model: ModelInfo, dataset: Dataset) -> Fit:
        """Return a Fit with an empty covariance. `FitProcedure` adds the covariance and the notes."""


@dataclass(frozen=True)
class Fit:
    """An Estimate with its data. `estimator` refits the final model, without any selection or tuning."""

    estimate: Estimate
    dataset: Dataset
    solution: Solution
    estimator: Estimator
    covariance_estimator: CovarianceEstimator = field(default_factory=ModelBasedCovariance)


def get_coefficient_names(design: Design, family: Family) -> list[str]:
    """Return the name of each reported coefficient. With several equations, the names repeat."""
    cut_points = (f"{lower}|{upper}" for lower, upper in pairwise(design.outcome.labels))
    columns = _get_coefficient_columns(design, family).tolist()
    return [design.names[column] if column >= 0 else next(cut_points) for column in columns]


def _get_coefficient_columns(design: Design, family: Family) -> Array:
    indices, subtracted_indices = family.get_reported_indices(len(design.names), design.intercept_index)
    return np.where(subtracted_indices < 0, indices % len(design.names), -1)
