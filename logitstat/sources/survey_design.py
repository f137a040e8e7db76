"""SurveyDesign: the user's description of how a sample was drawn."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitstat.errors import DataError
from logitstat.frames.adapters import wrap_frame
from logitstat.utils.typing import Array, ColumnArgument
from logitstat.utils.validation import ensure_list, validate_choice

type ReplicateMethod = Literal["brr", "fay", "jk1", "jkn", "bootstrap", "sdr"]
type SingleClusterPolicy = Literal["raise", "center", "certainty"]

LINEARIZATION_FIELDS = ("strata", "clusters", "population_size")
_REPLICATE_OPTIONS = frozendict(fay_coefficient="fay", replicate_scales="jkn")


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """The weights, strata and clusters of a sample, or its replicate weights. Pass it as `survey=`.

    Each column is a name, a Series or an array, with no missing value.

    Parameters
    ----------
    weights : str, Series or array
        Inverse probabilities of selection, on any scale.
    strata : str, Series or array, optional
    clusters : str, Series or array, optional
        The primary sampling units (PSUs), nested in the strata. By default each row is one.
    population_size : str, Series, array or float, optional
        The number of PSUs in the population of each row's stratum, for the finite population correction.
    replicate_weights : list of columns, frame or array of shape (row_count, replicate_count), optional
        Complete weights, on the scale of `weights`. They replace the three arguments above.
    replicate_method : {"brr", "fay", "jk1", "jkn", "bootstrap", "sdr"}, optional
    fay_coefficient : float, optional
        For "fay": the factor, from 0 to below 1, by which a replicate reduces half of the weights.
    replicate_scales : float or array, optional
        For "jkn": the multiplier of each replicate's squared deviation, `(n - 1) / n` for `n` PSUs in
        its stratum.
    degrees_of_freedom : float, optional
        By default PSUs less strata, or the rank of the replicate weights less 1.
    single_cluster : {"raise", "center", "certainty"}
        For a stratum with one PSU. "center" uses its deviation from the overall mean, and "certainty"
        gives it no variance.

    Examples
    --------
    >>> import logitstat as ls
    >>> study = ls.datasets.load("study").assign(weight=lambda frame: 100 + frame["age"])
    >>> design = ls.SurveyDesign(weights="weight", clusters="clinic")
    >>> res = ls.Logit("complication ~ diabetes", study, survey=design, subpopulation="age >= 60").fit()
    >>> res.t_test("Intercept = 0").df == study["clinic"].nunique() - 1
    True
    """

    weights: ColumnArgument
    strata: ColumnArgument | None = None
    clusters: ColumnArgument | None = None
    population_size: ColumnArgument | float | None = None
    _: KW_ONLY
    replicate_weights: Sequence[ColumnArgument] | pd.DataFrame | Array | None = None
    replicate_method: ReplicateMethod | None = None
    fay_coefficient: float | None = None
    replicate_scales: ArrayLike | None = None
    degrees_of_freedom: float | None = None
    single_cluster: SingleClusterPolicy = "raise"

    def __post_init__(self) -> None:
        if self.weights is None:
            raise DataError("SurveyDesign requires weights=. For equal probabilities, pass a column of ones.")
        validate_choice("single_cluster=", self.single_cluster, get_args(SingleClusterPolicy.__value__))
        df = self.degrees_of_freedom
        if df is not None and not (isinstance(df, Real) and 0 < df < np.inf):
            raise DataError(f"degrees_of_freedom must be a positive, finite number, not {df!r}.")
        if (self.replicate_weights is None) != (self.replicate_method is None):
            raise DataError(
                "replicate_weights= and replicate_method= must be given together. The survey's "
                "documentation names the method."
            )
        if self.replicate_weights is not None:
            validate_choice("replicate_method=", self.replicate_method, get_args(ReplicateMethod.__value__))
        for name, method in _REPLICATE_OPTIONS.items():
            if (getattr(self, name) is None) == (self.replicate_method == method):
                raise DataError(f"{name}= and replicate_method={method!r} must be given together.")
        if self.replicate_weights is not None:
            self._validate_replicates()

    def _validate_replicates(self) -> None:
        for name in LINEARIZATION_FIELDS:
            if getattr(self, name) is not None:
                raise DataError(
                    f"replicate_weights= already represents the design, so {name}= does not apply. Omit one."
                )
        if (replicate_count := len(self.list_replicates())) < 2:
            raise DataError(f"replicate_weights must list at least 2 columns, not {replicate_count}.")
        if self.replicate_method == "fay" and not (
            isinstance(self.fay_coefficient, Real) and 0 <= self.fay_coefficient < 1
        ):
            raise DataError(f"fay_coefficient must be from 0 to below 1, not {self.fay_coefficient!r}.")
        if self.replicate_scales is not None:
            scales = pd.to_numeric(np.ravel(self.replicate_scales), errors="coerce")
            if len(scales) not in (1, replicate_count) or not ((scales >= 0) & (scales < np.inf)).all():
                raise DataError(
                    "replicate_scales must be one finite number, 0 or more, or one for each of the "
                    f"{replicate_count} replicates. It has {len(scales)}, from {scales.min()} to "
                    f"{scales.max()}."
                )

    @property
    def column_names(self) -> frozenset[str]:
        """The columns that are given by name."""
        arguments = (self.weights, self.strata, self.clusters, self.population_size, *self.list_replicates())
        return frozenset(argument for argument in arguments if isinstance(argument, str))

    def list_replicates(self) -> list[ColumnArgument]:
        """Return the name or the values of each replicate column."""
        replicates = self.replicate_weights
        if replicates is None:
            return []
        if isinstance(replicates, pd.DataFrame):
            return [column for _, column in replicates.items()]
        if isinstance(replicates, np.ndarray):
            return list(replicates.T)
        if (table := wrap_frame(replicates)) is not None:
            return [column.to_native() for column in table.iter_columns()]
        return ensure_list(replicates)

    def compute_replicate_scales(self) -> Array:
        """Return the multiplier of each replicate's squared deviation, as in R's `survey::svrepdesign`."""
        replicate_count = len(self.list_replicates())
        scales = {
            "brr": 1 / replicate_count,
            "fay": 1 / (replicate_count * (1 - (self.fay_coefficient or 0)) ** 2),
            "jk1": (replicate_count - 1) / replicate_count,
            "jkn": self.replicate_scales,
            "bootstrap": 1 / (replicate_count - 1),
            "sdr": 4 / replicate_count,
        }
        return np.full(replicate_count, np.ravel(np.asarray(scales[str(self.replicate_method)], dtype=float)))


def validate_survey(survey: object) -> None:
    if not isinstance(survey, SurveyDesign):
        raise DataError(
            f"survey must be a SurveyDesign, as in SurveyDesign(weights='w'), not {survey!r:.40}."
        )
