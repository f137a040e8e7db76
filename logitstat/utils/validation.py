"""Validation of user-supplied arguments."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any
lazy from difflib import get_close_matches

import numpy as np
from pandas.api.types import is_list_like

from logitstat.errors import DataError
from logitstat.utils.formatting import format_list, to_python_scalar

MIN_SIMILARITY = 0.7  # difflib's ratio; a less similar name is unlikely to be a typing error
MAX_COMPARED_LENGTH = 200  # characters; the comparison takes quadratic time
MAX_LISTED_CHOICES = 40


def ensure_list(value: Any) -> list[Any]:
    """Convert an argument that is one value or an iterable of values to a list."""
    return list(value) if is_list_like(value) else [value]


def find_closest_match[T](name: object, choices: Iterable[T]) -> T | None:
    """Return the choice that is most similar to `name`, ignoring case, or None if none is similar."""
    choices_by_key = {str(choice).strip().casefold(): choice for choice in choices}
    key = str(name).strip().casefold()[:MAX_COMPARED_LENGTH]
    matches = get_close_matches(key, choices_by_key, n=1, cutoff=MIN_SIMILARITY)
    return choices_by_key[matches[0]] if matches else None


def validate_choice(description: str, value: Any, choices: Collection[Any]) -> None:
    """Raise a DataError that lists `choices` unless `value` is one of them."""
    if (isinstance(value, str) or not np.ndim(value)) and value in list(choices):
        return
    match = find_closest_match(value, choices)
    hint = "" if match is None else f" Did you mean {to_python_scalar(match)!r}?"
    advice = f"Choose from {format_list(choices, MAX_LISTED_CHOICES)}." if len(choices) else "There are none."
    raise DataError(f"Unknown {description}: {to_python_scalar(value)!r}.{hint} {advice}")


def validate_fraction(name: str, value: object, inclusive: bool = False) -> None:
    """Raise a DataError unless `value` is in the interval (0, 1), or if `inclusive` in [0, 1]."""
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (inclusive and value in (0, 1))):
        raise DataError(f"{name} must be a number between 0 and 1, not {to_python_scalar(value)!r}.")


def validate_count(name: str, value: object, minimum: int, maximum: int | None = None) -> None:
    """Raise a DataError unless `value` is an integer from `minimum` to `maximum`, inclusive."""
    upper = np.inf if maximum is None else maximum
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= upper:
        bounds = f"of {minimum:,} or more" if maximum is None else f"from {minimum:,} to {maximum:,}"
        raise DataError(f"{name} must be an integer {bounds}, not {to_python_scalar(value)!r}.")
