"""The exception and warning classes."""


class LogitstatError(Exception):
    """The base class of every exception that logitstat raises.

    Examples
    --------
    >>> import logitstat as ls
    >>> issubclass(ls.DataError, ls.LogitstatError)
    True
    """


class FormulaError(LogitstatError, ValueError):
    """The formula has a syntax error, or refers to an undefined name.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Logit("TF ~ fico", ls.datasets.load("loans"))
    Traceback (most recent call last):
    logitstat.errors.FormulaError: ...Did you mean FICO?
    """


class DataError(LogitstatError, ValueError):
    """The data or an argument is invalid for the requested computation.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Logit("y ~ x", {"y": [1, 2, 1, 2], "x": [1, 2, 4, 3]})
    Traceback (most recent call last):
    logitstat.errors.DataError: ...event=...
    """


class ConvergenceError(LogitstatError):
    """The solver did not converge, so there is no result.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit(maxiter=1)
    Traceback (most recent call last):
    logitstat.errors.ConvergenceError: ...converge...
    """


class ArgumentError(DataError, TypeError):
    """An unexpected keyword argument. It is also a TypeError, which Python raises in that case."""


class UnavailableMeasureError(LogitstatError, AttributeError):
    """The measure belongs to another kind of evaluation. It is an AttributeError, so that `hasattr` works."""


class MissingExtraError(LogitstatError, ImportError):
    """An optional dependency is not installed."""


class SeparationWarning(UserWarning):
    """Some rows are predicted perfectly, so some coefficients are infinite.

    Examples
    --------
    >>> import warnings, logitstat as ls
    >>> with warnings.catch_warnings(action="ignore", category=ls.SeparationWarning):
    ...     ls.Logit("y ~ x", {"y": [0, 1, 1, 1], "x": [0, 0, 1, 1]}).fit().separated
    ['x']
    """


class CollinearityWarning(UserWarning):
    """A column is a linear combination of earlier columns, so its coefficient is not identified.

    Examples
    --------
    >>> import warnings, logitstat as ls
    >>> with warnings.catch_warnings(action="ignore", category=ls.CollinearityWarning):
    ...     ls.Logit("TF ~ FICO + I(2 * FICO)", ls.datasets.load("loans")).fit().aliased
    ['I(2 * FICO)']
    """


class ResamplingWarning(UserWarning):
    """Over a tenth of the bootstrap resamples could not be fitted, or left a measure undefined.

    Examples
    --------
    >>> import warnings, logitstat as ls
    >>> res = ls.Logit("y ~ x", {"y": [0, 1, 0, 1, 0, 1], "x": [1, 2, 3, 4, 5, 6]}).fit()
    >>> with warnings.catch_warnings(action="ignore", category=ls.ResamplingWarning):
    ...     res.validate_bootstrap(50).attrs["resample_counts"]["calibration_slope"] < 45
    True
    """


class UnseenValueWarning(UserWarning):
    """Some rows fall in a bin that had no training rows, so they get a weight of evidence of 0.

    Examples
    --------
    >>> import warnings, logitstat as ls
    >>> card = ls.fit_scorecard("TF ~ FICO", ls.datasets.load("loans"))
    >>> with warnings.catch_warnings(action="ignore", category=ls.UnseenValueWarning):
    ...     card.predict({"FICO": [None]}).round(1).tolist()
    [0.4]
    """


class PredictionRangeWarning(UserWarning):
    """Some predicted probabilities are outside 0 to 1 under the log or identity link, so they are NaN.

    Examples
    --------
    >>> import warnings, logitstat as ls
    >>> res = ls.Poisson("TF ~ FICO", ls.datasets.load("loans")).fit()
    >>> with warnings.catch_warnings(action="ignore", category=ls.PredictionRangeWarning):
    ...     res.predict({"FICO": 850}).tolist()
    [nan]
    """
