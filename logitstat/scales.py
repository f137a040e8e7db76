"""Conversions between probability, odds and log-odds, which preserve the input's shape and index."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from logitstat.errors import DataError
from logitstat.utils.formatting import format_list

type NumericValues = float | NDArray[Any] | pd.Series | pd.DataFrame


def sigmoid(log_odds: NumericValues | Sequence[float]) -> NumericValues:
    """Convert log-odds to a probability.

    Parameters
    ----------
    log_odds : float, array or Series

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.sigmoid(0)
    0.5
    """
    return _convert_values(special.expit, log_odds, "Log-odds", -np.inf, np.inf)


def logit(probability: NumericValues | Sequence[float]) -> NumericValues:
    """Convert a probability to log-odds.

    Parameters
    ----------
    probability : float, array or Series

    Examples
    --------
    >>> import logitstat as ls
    >>> round(ls.logit(0.75), 4)
    1.0986
    """
    return _convert_values(special.logit, probability, "A probability", 0, 1)


def odds(probability: NumericValues | Sequence[float]) -> NumericValues:
    """Convert a probability to odds, p / (1 - p).

    Parameters
    ----------
    probability : float, array or Series

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.odds(0.75)
    3.0
    """
    return _convert_values(lambda p: p / (1 - p), probability, "A probability", 0, 1)


def odds_to_probability(odds: NumericValues | Sequence[float]) -> NumericValues:
    """Convert odds to a probability.

    Parameters
    ----------
    odds : float, array or Series

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.odds_to_probability(3)
    0.75
    """
    return _convert_values(
        lambda odds: np.where(odds == np.inf, 1.0, odds / (1 + odds)), odds, "Odds", 0, np.inf
    )


def _convert_values(
    function: Callable[[NDArray[np.float64]], NDArray[np.float64]],
    values: Any,
    description: str,
    lower: float,
    upper: float,
) -> Any:
    """Validate the range of `values`, apply `function`, and return a container of the input's type."""
    is_pandas = isinstance(values, pd.Series | pd.DataFrame)
    try:
        array = (
            values.to_numpy(dtype=float, na_value=np.nan) if is_pandas else np.asarray(values, dtype=float)
        )
    except (TypeError, ValueError) as error:
        raise DataError(f"{description} must be numeric: {error}") from error
    invalid_values = array[(array < lower) | (array > upper)]
    if invalid_values.size:
        raise DataError(
            f"{description} must be from {lower} to {upper}, not {format_list(invalid_values, 4)}."
        )
    with np.errstate(all="ignore"):
        result = function(array)
    if isinstance(values, pd.Series):
        return pd.Series(result, values.index, name=values.name)
    if is_pandas:
        return pd.DataFrame(result, values.index, values.columns)
    return result if array.ndim else float(result)
