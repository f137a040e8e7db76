"""Records that only some estimators or models add to an Estimate."""

from dataclasses import dataclass
from typing import Any

from logitstat.utils.typing import Array


@dataclass(frozen=True)
class FirthInfo:
    """Log-likelihood kernels that include Firth's penalty."""

    penalized_loglik: float
    penalized_null_loglik: float


@dataclass(frozen=True)
class PenaltyInfo:
    """`rule` is "cv" or "cv_1se" if cross-validation chose the strength, and otherwise empty."""

    strength: float
    l1_ratio: float
    rule: str = ""
    fold_count: int = 0


@dataclass(frozen=True)
class SelectionStep:
    """One step of a stepwise selection, and the value of the criterion after it.

    In a selection by p-value, `criterion` is the term's p-value, and `reason` says why it was removed.
    """

    action: str
    term: str
    df: int
    criterion: float
    reason: str = ""


@dataclass(frozen=True)
class SelectionInfo:
    criterion: str
    steps: tuple[SelectionStep, ...]


@dataclass(frozen=True)
class PoolingInfo:
    """The metadata of a fit that is pooled over imputations.

    The last `imputation_count` rows of its covariance factor hold the between-imputation covariance, and
    the df of its covariance are those of the complete data.
    `imputed_counts` has the imputed cells of each column, and `dispersion` is the mean residual variance.
    `is_firth` says whether each imputation was fitted by Firth's method.
    """

    imputation_count: int
    imputed_counts: dict[str, int]
    dispersion: float
    is_firth: bool


@dataclass(frozen=True)
class MatchingInfo:
    """Counts of matched groups. Those with no events or only events carry no information."""

    group_count: float
    no_event_count: float
    only_event_count: float


@dataclass(frozen=True)
class GroupEffects:
    """The conditional modes of one grouping, and their standard deviations, `(column_count, level_count)`.

    `labels` has a tuple for each factor of the grouping, with its value in each level.
    """

    labels: tuple[tuple[Any, ...], ...]
    modes: Array
    std_devs: Array


@dataclass(frozen=True)
class MixedInfo:
    """The random part of a mixed model. The tuples have an element for each grouping.

    Attributes
    ----------
    factor_basis
        As in `MixedFamily`.
    node_count
        The number of quadrature points; 1 is the Laplace approximation.
    fixed_loglik
        The log-likelihood kernel of the same model without random effects.
    pearson_chi2
        Of the residuals given the conditional modes; 0 for a binary outcome.
    effects
        Empty if the model was saved without them.
    """

    factor_basis: Array
    node_count: int
    level_counts: tuple[int, ...]
    fixed_loglik: float
    pearson_chi2: float
    effects: tuple[GroupEffects, ...]


@dataclass(frozen=True)
class GEEInfo:
    """`correlation` names the working correlation, and `labels` names the rows of its matrix."""

    correlation: str
    parameters: Array
    labels: tuple[Any, ...]
    dispersion: float
    qic: float
