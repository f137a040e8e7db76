"""The evaluation of predicted means, for a continuous or count outcome."""

from typing import ClassVar

import numpy as np
from scipy.special import kl_div

from logitstat.report.grid import Grid
from logitstat.report.table import Table
from logitstat.results.evaluation.base import MEASURE_TITLES, Evaluation
from logitstat.utils.formatting import format_significant


class LinearEvaluation(Evaluation):
    """The prediction errors for a continuous outcome."""

    _outcome_description = "a continuous outcome"
    _measure_names: ClassVar[tuple[str, ...]] = ("rmse", "mae", "rsquared")
    _attribute_hint = "It has rmse, mae and rsquared. For plots, use the result's plot.residuals()."

    @property
    def rmse(self) -> float:
        """The root mean squared error."""
        return self._compute_mean((self._y - self._predicted) ** 2) ** 0.5

    @property
    def mae(self) -> float:
        """The mean absolute error."""
        return self._compute_mean(np.abs(self._y - self._predicted))

    @property
    def rsquared(self) -> float:
        """One minus the mean squared error over the variance of the evaluated rows. It can be negative."""
        if not np.ptp(self._y):
            return np.nan
        return 1 - self.rmse**2 / self._compute_mean((self._y - self._compute_mean(self._y)) ** 2)

    @property
    def reasons(self) -> dict[str, str]:
        """The reason for each measure that is NaN or infinite."""
        return {} if np.ptp(self._y) else {"rsquared": "the outcome is constant"}

    def summary(self) -> Table:
        """Return the measures as a table."""
        rows = [
            [MEASURE_TITLES[name], format_significant(getattr(self, name))] for name in self._measure_names
        ]
        heading = [f"Outcome: {self._outcome_name}"] if self._outcome_name else []
        return self._build_table(heading, [Grid(["Measure", "Value"], rows, "ld")])


class CountEvaluation(LinearEvaluation):
    """The prediction errors for a count outcome."""

    _outcome_description = "a count outcome"
    _measure_names = ("rmse", "mae", "mean_poisson_deviance")
    _attribute_hint = (
        "It has rmse, mae and mean_poisson_deviance. For plots, use the result's plot.residuals()."
    )

    @property
    def mean_poisson_deviance(self) -> float:
        """The mean of 2 (y log(y / m) - y + m), where m is the predicted mean."""
        return 2 * self._compute_mean(kl_div(self._y, self._predicted))

    @property
    def reasons(self) -> dict[str, str]:
        """The reason for each measure that is NaN or infinite."""
        if np.isinf(self._predicted).any():
            return dict.fromkeys(self._measure_names, "a predicted mean is infinite")
        if np.isinf(self.mean_poisson_deviance):
            return {"mean_poisson_deviance": "a positive count has a predicted mean of 0"}
        return {}
