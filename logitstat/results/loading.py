"""Construction of the results class of a fitted or loaded model."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from logitstat.inference.fitted_model import FittedModel
from logitstat.results.base import ModelDescription, Results
from logitstat.results.linear import OLSResults
from logitstat.results.logistic import LogitResults, OrderedLogitResults
from logitstat.utils.typing import FilePath
lazy from logitstat.results.scorecard import Scorecard
lazy from logitstat.serialization import model_file


def build_results(fitted: FittedModel, model: ModelDescription | None = None) -> Results:
    kind = fitted.estimate.design.outcome.kind
    classes: dict[str, type[Results]] = {"number": OLSResults, "ordered": OrderedLogitResults}
    return classes.get(kind, LogitResults)(fitted, model)


def load(path: FilePath, functions: Mapping[str, Callable[..., object]] | None = None) -> Results | Scorecard:
    """Read a model or a scorecard that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
    functions : dict, optional
        The user-defined functions that the formula calls, by name.

    Returns
    -------
    Results or Scorecard
        It predicts exactly as the original did. Methods that require the training data raise DataError.

    Examples
    --------
    >>> import logitstat as ls, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().save(pathlib.Path(directory, "model.json"))
    ...     ls.load(pathlib.Path(directory, "model.json")).nobs
    2500
    """
    estimate = model_file.read_estimate(path, functions)
    if estimate.scorecard is None:
        return build_results(FittedModel(estimate))
    return Scorecard(LogitResults(FittedModel(replace(estimate, scorecard=None))), estimate.scorecard)
