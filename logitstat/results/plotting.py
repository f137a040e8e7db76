"""The public plot methods of a fitted model. They gather values, which report/plots draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes

from logitstat.diagnostics.influence import tabulate_influence
from logitstat.errors import DataError
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.ratios import require_odds_ratios
from logitstat.model_selection.penalty import get_path
from logitstat.report.heading import format_event, format_outcome_note
from logitstat.report.labels import LabelArgument
from logitstat.report.plots.bins import draw_bins
from logitstat.report.plots.coefficients import draw_penalty_path, draw_validation_curve
from logitstat.report.plots.observations import draw_scatter_matrix
from logitstat.report.plots.residuals import (
    draw_binned_residuals,
    draw_influence,
    draw_quantiles,
    draw_residuals,
)
from logitstat.report.plots.style import AxisData, add_caption
from logitstat.results.plot_effects import format_mean_label, plot_effect, plot_forest, plot_regions
from logitstat.results.plot_random_effects import plot_random_effects
from logitstat.results.plot_residuals import (
    compute_binned_residuals,
    compute_normal_scores,
    compute_residual_trend,
    predict_training_means,
)
from logitstat.results.prediction_grid import PredictionGrid
from logitstat.results.predictions import compute_residuals
from logitstat.scorecard.bin_tables import tabulate_bins
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import Array, IntervalMethod, StepSizes, TableData
from logitstat.utils.validation import ensure_list, validate_count

MAX_LINEAR_MEAN_SPAN = 20  # expected counts that span a larger ratio get a logarithmic axis
MAX_DEFAULT_PAIR_VARIABLES = 6  # more panels are too small to read


@dataclass(frozen=True, repr=False)
class Plots:
    """The plots of a fitted model, available as `result.plot`.

    Each method draws on `ax`, or on a new figure, and returns the axes.

    Examples
    --------
    >>> import logitstat as ls
    >>> from matplotlib.figure import Figure
    >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
    >>> res.plot.effect("FICO", ax=Figure().subplots()).get_ylabel()
    'Probability of TF = True'
    """

    fitted: FittedModel

    def __repr__(self) -> str:
        return (
            "Plots: forest, odds_ratios, effect, regions, residuals, qq, influence, random_effects, pairs, "
            "path, cv, bins"
        )

    @enter_call_context("Plotting")
    def forest(
        self,
        per: StepSizes = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
        *,
        method: IntervalMethod | None = None,
        labels: LabelArgument = None,
    ) -> Axes:
        """Draw the rows of `tabulate_effects` as a forest plot: counts, adjusted effects and p-values.

        Ratios have a logarithmic axis. A loaded or Dask model has no counts.

        Parameters
        ----------
        per, alpha, method, labels
            As for the result's `tabulate_effects`.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.forest(ax=Figure().subplots()).get_xlabel()
        'Odds ratio for TF = True'
        """
        return plot_forest(self.fitted, per, alpha, method, labels, ax)

    @enter_call_context("Plotting")
    def bins(self, variable: str, data: TableData | None = None, ax: Axes | None = None) -> Axes:
        """Draw the share of the rows and the event rate in each bin of an `encode_woe` variable.

        Parameters
        ----------
        variable : str
        data : frame, optional
            New rows, which are drawn beside the training rows.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ encode_woe(FICO)", ls.datasets.load("loans")).fit()
        >>> res.plot.bins("FICO", ax=Figure().subplots()).get_xlabel()
        'FICO'
        """
        estimate = self.fitted.estimate
        tables = {"Training": tabulate_bins(estimate.design, variable, None)}
        if data is not None:
            tables["New data"] = tabulate_bins(estimate.design, variable, data)
        return draw_bins(ax, variable, tables, format_outcome_note(estimate))

    def odds_ratios(
        self,
        per: StepSizes = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
        *,
        method: IntervalMethod | None = None,
        labels: LabelArgument = None,
    ) -> Axes:
        """Draw a forest plot of the odds ratios. This is `forest` for the logit link.

        Parameters
        ----------
        per, alpha, method, labels
            As for the result's `tabulate_effects`.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.odds_ratios(per={"FICO": 10}, ax=Figure().subplots()).get_xscale()
        'log'
        """
        require_odds_ratios(self.fitted.estimate, "plot.forest()")
        return self.forest(per, alpha, ax, method=method, labels=labels)

    @enter_call_context("Plotting")
    def effect(
        self,
        variable: str | None = None,
        by: str | None = None,
        at: Mapping[str, object] | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
        *,
        scale: Literal["response", "ratio", "difference"] = "response",
        reference: object = None,
    ) -> Axes:
        """Draw the prediction, or the effect against a reference value, along one variable.

        Parameters
        ----------
        variable : str, optional
            By default, the first numeric variable.
        by : str, optional
            A variable with one curve for each level, or for each quartile if it is numeric.
        at : dict, optional
            Values of the other variables, which default to the median or the most frequent level.
            For the variable in `by`, one value for each curve.
        alpha : float
            1 minus the confidence level. A penalized fit has no confidence band.
        ax : Axes, optional
        scale : {"response", "ratio", "difference"}
            "response" draws the prediction. "ratio" draws the link's ratio against `reference`, with
            a rug of the observed values. "difference" is the same for links that have no ratio.
        reference : optional
            A value of `variable`. By default, its median or its reference level.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.effect("FICO", scale="ratio", reference=700, ax=Figure().subplots()).get_ylabel()
        'Odds ratio for TF = True'
        """
        return plot_effect(self.fitted, variable, by, at, alpha, scale, reference, ax)

    @enter_call_context("Plotting")
    def regions(
        self,
        x: str | None = None,
        y: str | None = None,
        threshold: float = 0.5,
        at: Mapping[str, object] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Shade the predicted class over two variables, and draw the training rows.

        Parameters
        ----------
        x, y : str, optional
            By default, the first two numeric variables.
        threshold : float
            As for `classify`.
        at : dict, optional
            As for `effect`.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.regions("FICO", "Amount", ax=Figure().subplots()).get_ylabel()
        'Amount'
        """
        return plot_regions(self.fitted, x, y, threshold, at, ax)

    @enter_call_context("Plotting")
    def residuals(self, bins: int | None = None, ax: Axes | None = None) -> Axes:
        """Draw residuals against predictions.

        OLS shows each row's residual, and a model of counts or rates each row's Pearson residual.
        A model of probabilities shows the mean residual in each bin.

        Parameters
        ----------
        bins : int, optional
            The number of quantile bins. The default grows with the row count, up to 100.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.residuals(bins=20, ax=Figure().subplots()).get_ylabel()
        'Mean residual in each bin'
        """
        fitted, estimate = self.fitted, self.fitted.estimate
        block = fitted.require_dataset("plot.residuals()").source.block
        if bins is not None:
            validate_count("bins", bins, 1)
        if estimate.family.is_probability:
            x_label = f"Predicted probability of {format_event(estimate)}"
            return draw_binned_residuals(ax, compute_binned_residuals(fitted, bins), x_label)
        has_dispersion, (means,) = estimate.family.has_dispersion, predict_training_means(fitted)
        residuals = compute_residuals(fitted, "response" if has_dispersion else "pearson").to_numpy()
        trend = compute_residual_trend(means, residuals, block, bins)
        y_label = "Residual" if has_dispersion else "Pearson residual"
        ax = draw_residuals(ax, means, residuals, trend, format_mean_label(estimate), y_label)
        if not has_dispersion and means.max() > MAX_LINEAR_MEAN_SPAN * means.min() > 0:
            ax.set_xscale("log")
        return ax

    @enter_call_context("Plotting")
    def qq(self, seed: int = 0, ax: Axes | None = None) -> Axes:
        """Draw residuals against normal quantiles. Under a correct model, they lie along the line.

        The ordinary residuals of a discrete outcome are never normal, so the plot uses Dunn and
        Smyth's randomized quantile residuals.

        Parameters
        ----------
        seed : int
            The seed of the randomization.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.qq(ax=Figure().subplots()).get_ylabel()
        'Randomized quantile residual'
        """
        estimate = self.fitted.estimate
        if estimate.model.is_matched:
            raise DataError(
                "plot.qq() requires independent rows, and matched rows are not. Use plot.residuals()."
            )
        block = self.fitted.require_dataset("plot.qq()").source.block
        expected, observed = compute_normal_scores(self.fitted, block, np.random.default_rng(seed))
        y_label = (
            "Standardized residual" if estimate.family.has_dispersion else "Randomized quantile residual"
        )
        ax = draw_quantiles(ax, expected, observed, y_label)
        add_caption(ax, format_outcome_note(estimate))
        return ax

    @enter_call_context("Plotting")
    def influence(self, named: int = 3, ax: Axes | None = None) -> Axes:
        """Draw standardized residuals against leverage, with areas proportional to Cook's distance.

        Parameters
        ----------
        named : int
            The number of most influential rows to label with their index.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.influence(named=5, ax=Figure().subplots()).get_xlabel()
        'Leverage'
        """
        validate_count("named", named, 0)
        influence = tabulate_influence(self.fitted, False)
        return draw_influence(ax, influence, named, format_outcome_note(self.fitted.estimate))

    @enter_call_context("Plotting")
    def random_effects(
        self, group: str | None = None, term: str | None = None, alpha: float = 0.05, ax: Axes | None = None
    ) -> Axes:
        """Draw the conditional modes of a mixed model in order of size, with their intervals.

        Parameters
        ----------
        group, term : str, optional
            A grouping and one of its effects, as in `variance_components`. By default, the first.
        alpha : float
            1 minus the coverage of the intervals.
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("complication ~ age + (1 | clinic)", ls.datasets.load("study")).fit()
        >>> res.plot.random_effects(ax=Figure().subplots()).get_ylabel()
        'clinic'
        """
        return plot_random_effects(self.fitted.estimate, group, term, alpha, ax)

    @enter_call_context("Plotting")
    def pairs(self, variables: Sequence[str] | None = None, ax: Axes | Array | None = None) -> Axes | Array:
        """Draw a scatter matrix of the training rows, colored by class. A numeric outcome is a variable.

        Parameters
        ----------
        variables : list of str, optional
            By default the first six, with numeric variables first.
        ax : Axes, or a square array of Axes, optional
            A single Axes is filled with the whole matrix.

        Returns
        -------
        A square array of Axes, or `ax` if it was passed.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit()
        >>> res.plot.pairs(ax=Figure().subplots(2, 2))[1, 0].get_ylabel()
        'Amount'
        """
        dataset = self.fitted.require_dataset("plot.pairs()")
        grid, outcome, caption = PredictionGrid(self.fitted), dataset.design.outcome, ""
        if variables is None:
            variables = grid.plottable_variables[:MAX_DEFAULT_PAIR_VARIABLES]
            if len(variables) < len(grid.plottable_variables):
                caption = f"The first {len(variables)} of {len(grid.plottable_variables)} variables."
        names = grid.select_variables(*ensure_list(variables))
        if not names:
            raise DataError("plot.pairs() requires at least one of the model's variables.")
        axes = [grid.get_observed_axis(name) for name in names]
        if outcome.kind in ("number", "count"):
            axes.insert(0, AxisData(outcome.name, dataset.source.block.y))
        return draw_scatter_matrix(ax, axes, grid.get_class_axis(), caption)

    @enter_call_context("Plotting")
    def path(self, ax: Axes | None = None) -> Axes:
        """After `fit_penalized`, draw each coefficient per standard deviation against the strength.

        Parameters
        ----------
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit_penalized(folds=3)
        >>> res.plot.path(ax=Figure().subplots()).get_xlabel()
        'Penalty strength'
        """
        estimate = self.fitted.estimate
        if estimate.penalty is None:
            raise DataError("plot.path() requires a penalized fit. Use fit_penalized().")
        columns = [column for term in estimate.design.predictors for column in term.columns]
        path, names = get_path(self.fitted), [estimate.names[column] for column in columns]
        coefficients = (path[:, 1:] * self.fitted.get_column_sd())[:, columns]
        ax = draw_penalty_path(ax, path[:, 0], coefficients, names, estimate.penalty.strength)
        add_caption(ax, format_outcome_note(estimate))
        return ax

    @enter_call_context("Plotting")
    def cv(self, ax: Axes | None = None) -> Axes:
        """After `fit_penalized`, draw the cross-validated loss against the strength.

        Parameters
        ----------
        ax : Axes, optional

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit_penalized(folds=3)
        >>> res.plot.cv(ax=Figure().subplots()).get_ylabel()
        'Mean held-out deviance'
        """
        estimate = self.fitted.estimate
        if estimate.penalty is None or not estimate.penalty.rule:
            raise DataError(
                "plot.cv() requires a cross-validated strength. Use fit_penalized(strength='cv')."
            )
        y_label = f"Mean held-out {'squared error' if estimate.family.has_dispersion else 'deviance'}"
        ax = draw_validation_curve(ax, estimate.arrays["cv"], estimate.penalty.strength, y_label)
        add_caption(ax, format_outcome_note(estimate))
        return ax
