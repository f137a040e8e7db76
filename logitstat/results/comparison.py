"""Public functions that compare fitted models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from logitstat.errors import DataError
from logitstat.inference.contrasts import VariableContrasts, build_variable_contrasts
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import Test
from logitstat.inference.nested import compute_nested_test, has_same_observations
from logitstat.report.labels import LabelArgument, label_coefficients, resolve_model_labels
from logitstat.report.model_comparison import (
    build_comparison_table,
    build_ratio_comparison_table,
)
from logitstat.report.table import Table
from logitstat.results.base import Results
from logitstat.results.effect_table import build_adjusted_layout
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import StepSizes
from logitstat.utils.validation import ensure_list, validate_choice


@enter_call_context("Testing")
def lr_test(smaller: Results, larger: Results) -> Test:
    """Test a model against a larger one that contains it, by the likelihood ratio; for OLS, by the F test.

    Parameters
    ----------
    smaller, larger : Results
        Fitted to the same rows, with no robust errors or sampling weights.

    Examples
    --------
    >>> import logitstat as ls
    >>> loans = ls.datasets.load("loans")
    >>> ls.lr_test(ls.Logit("TF ~ FICO", loans).fit(), ls.Logit("TF ~ FICO + Amount", loans).fit())
    χ²(1) = ..., p < 0.001
    """
    models = _get_fitted_models([smaller, larger])
    datasets = [fitted.require_dataset("lr_test(), unlike anova(),") for fitted in models]
    return compute_nested_test(models[0].estimate, models[1].estimate, *datasets)


@enter_call_context()
def compare(
    *results: Results,
    names: Sequence[str] | None = None,
    scale: Literal["coefficient", "ratio"] = "coefficient",
    variables: str | Sequence[str] | None = None,
    labels: LabelArgument = None,
    per: StepSizes = None,
    digits: int = 2,
    alpha: float = 0.05,
) -> Table:
    """Tabulate the estimates and fit statistics of several models, with one column for each.

    Parameters
    ----------
    *results : Results
    names : list of str, optional
        The column heading of each model.
    scale : {"coefficient", "ratio"}
        Coefficients with standard errors, or the rows of `tabulate_effects` with confidence intervals.
    variables : str or list of str, optional
        The variables to show; by default, all.
    labels : dict, optional
        As for `tabulate_effects`.
    per, digits, alpha
        As for `tabulate_effects`. They apply to `scale="ratio"`.

    Examples
    --------
    >>> import logitstat as ls
    >>> loans = ls.datasets.load("loans")
    >>> fits = [ls.Logit(formula, loans).fit() for formula in ("TF ~ FICO", "TF ~ FICO + Amount")]
    >>> ls.compare(*fits).to_frame().columns.tolist()
    ['Model 1', 'Model 2']
    >>> table = ls.compare(*fits, scale="ratio", variables="FICO")
    >>> round(float(table.to_frame().loc["FICO, per 10", "Model 2"]), 2)
    2.42
    """
    models = _get_fitted_models(results)
    if names is None:
        names = [f"Model {number}" for number in range(1, len(models) + 1)]
    if isinstance(names, str) or len(names := [*map(str, names)]) != len(models):
        raise DataError(
            f"names must be a list with one name for each of the {len(models)} results, not {names!r}."
        )
    validate_choice("scale=", scale, ["coefficient", "ratio"])
    selected = None if variables is None else ensure_list(variables)
    if scale == "ratio":
        layouts = [
            build_adjusted_layout(fitted, contrasts, labels, digits, alpha)
            for fitted, contrasts in zip(models, _select_contrasts(models, selected, per), strict=True)
        ]
        return build_ratio_comparison_table(models, names, _has_same_rows(models), layouts)
    if per is not None:
        raise DataError("per= applies to ratios. Pass scale='ratio' with it.")
    _validate_variables(selected or (), [name for fitted in models for name in fitted.variables], "variables")
    row_labels = [label_coefficients(item, selected, resolve_model_labels(item, labels)) for item in models]
    return build_comparison_table(models, names, _has_same_rows(models), row_labels)


def _select_contrasts(
    models: Sequence[FittedModel], variables: Sequence[str] | None, per: StepSizes
) -> list[list[VariableContrasts]]:
    """Return each model's contrasts. A name in `variables` or `per` must be in at least one model."""
    entries = []
    for fitted in models:
        estimate, steps = fitted.estimate, per
        if not estimate.effect_scale.is_ratio:
            raise DataError(
                f"The coefficients of {estimate.model.name} are not logarithms of ratios. "
                "Use scale='coefficient', or tabulate_effects() for each model."
            )
        if isinstance(per, Mapping):
            names = {*fitted.variables, *estimate.design.factors}
            steps = {name: step for name, step in per.items() if name in names}
        entries.append(
            {item.name: item for item in build_variable_contrasts(estimate, fitted.variables, steps)}
        )
    choices = [name for contrasts in entries for name in contrasts]
    _validate_variables(variables or (), choices, "variables")
    _validate_variables(per if isinstance(per, Mapping) else (), choices, "per")
    return [
        [contrasts[name] for name in dict.fromkeys(variables or contrasts) if name in contrasts]
        for contrasts in entries
    ]


def _validate_variables(names: Iterable[str], choices: Sequence[str], keyword: str) -> None:
    for name in names:
        validate_choice(f"variable in {keyword}=", name, dict.fromkeys(choices))


def _get_fitted_models(results: Sequence[Results]) -> list[FittedModel]:
    if not results or not all(isinstance(result, Results) for result in results):
        raise DataError("Pass fitted results, such as Logit(...).fit(), as separate positional arguments.")
    return [result._fitted for result in results]


def _has_same_rows(models: Sequence[FittedModel]) -> bool | None:
    """Return None if no difference is found, but some model has no rows in memory."""
    datasets = [
        fitted.fit.dataset
        for fitted in models
        if fitted.fit and isinstance(fitted.fit.dataset, MemoryDataset)
    ]
    if len({fitted.fit_statistics.nobs for fitted in models}) > 1:
        return False
    if not all(has_same_observations(datasets[0], dataset) for dataset in datasets[1:]):
        return False
    return True if len(datasets) == len(models) else None
