"""The coding of the outcome: its event, its base class or the order of its classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from logitstat.errors import DataError
from logitstat.frames.checks import is_numeric_text, validate_spelling
from logitstat.frames.columns import Column, read_column, to_level_key
from logitstat.utils.formatting import format_count, format_list, to_python_scalar
from logitstat.utils.typing import Array, ColumnValues, Label
from logitstat.utils.validation import ensure_list, validate_choice

MAX_CLASSES = 100
MAX_UNCHECKED_CLASS_COUNT = 10  # so few distinct values can be classes in a sample of any size
MAX_FRACTIONAL_CLASS_COUNT = 20  # more distinct fractional values than this are a measurement
COUNT_TOLERANCE = 1e-12  # relative; the rounding error of a computed count, such as rate * exposure

# Normalized labels that identify the event without event=, as (non-event, event).
_BINARY_LABEL_PAIRS = (("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("0", "1"))

OutcomeKind = Literal["binary", "trials", "classes", "ordered", "number", "count"]


@dataclass(frozen=True)
class Outcome:
    """`labels` are in the order of their codes, so the event of a binary outcome is last.

    `base_index` is the code of a multinomial model's base class.
    """

    name: str
    kind: OutcomeKind
    labels: tuple[Any, ...] = ()
    base_index: int = 0

    def encode_column(self, column: Column) -> Array:
        """Return class codes (-1 if missing) or numbers (NaN if missing), `(row_count,)`."""
        if self.kind in ("number", "trials", "count"):
            values = np.asarray(to_numeric_outcome(column, self.name, self.kind).values, dtype=float)
            return round_counts(self.name, values) if self.kind == "count" else values
        column = column.to_levels()
        is_normalized = self.kind == "binary" and _find_label_pair(self.labels)
        to_key = _normalize_label if is_normalized else to_level_key
        codes = {to_key(label): code for code, label in enumerate(self.labels)}
        codes_by_level = {to_level_key(level): codes.get(to_key(level), -1) for level in column.levels}
        if -1 in codes_by_level.values():
            counts = column.count_levels()
            if unseen_levels := [level for level in counts if counts[level] and to_key(level) not in codes]:
                raise DataError(
                    f"The outcome {self.name} has {format_list(unseen_levels)}, which the training data did "
                    f"not contain. Its labels are {format_list(self.labels)}."
                )
        return column.map_levels(codes_by_level, dtype=np.int8)


def to_numeric_outcome(column: Column, name: str, kind: str) -> Column:
    numbers = column.to_numbers()
    if numbers is None:
        raise _build_non_numeric_error(name, kind, column.levels)
    return numbers


def learn_outcome(
    name: str,
    kind: OutcomeKind,
    counts: Mapping[Any, float],
    is_categorical: bool,
    is_ordered: bool,
    choice: Any,
) -> Outcome:
    """Choose the coding from the `counts` of the levels, which follow the category order if `is_categorical`.

    `choice` is the value of event=, base= or order=. A "count" outcome with two labels, or with only the
    values 0 and 1, becomes "binary". A refit on a subset passes the Outcome of the full data as `choice`,
    so that the subset cannot change the coding.
    """
    if isinstance(choice, Outcome):
        return choice
    if kind in ("number", "trials"):
        return Outcome(name, kind)
    levels = [level for level, count in counts.items() if count]
    if kind == "count":
        if choice is None and _is_count_outcome(name, levels):
            return Outcome(name, kind)
        kind = "binary"
    validate_class_count(name, kind, levels, sum(counts.values()))
    counts = {to_level_key(level): counts[level] for level in (levels if is_categorical else sorted(levels))}
    if kind == "binary":
        return Outcome(name, kind, _order_binary_labels(name, counts, to_python_scalar(choice)))
    labels = tuple(counts)
    if len(labels) < 2:
        raise _build_class_count_error(name, counts, "at least two", "Check the rows that you selected.")
    if not is_categorical:
        validate_spelling(name, labels, "make it a categorical")
    if kind == "ordered":
        return Outcome(name, kind, _order_ordinal_labels(name, labels, is_ordered, choice))
    if choice is not None:
        validate_choice(f"class of {name}", choice, labels)
    return Outcome(name, kind, labels, 0 if choice is None else labels.index(choice))


def round_counts(name: str, values: Array) -> Array:
    """Return `values` without rounding error. Raise unless each is a non-negative integer or NaN."""
    counts = np.rint(values)
    if (counts == values).all() and 0 <= counts.min(initial=0) <= counts.max(initial=0) < np.inf:
        return counts
    is_valid = (counts >= 0) & np.isfinite(counts) & np.isclose(values, counts, COUNT_TOLERANCE, 0)
    if (is_invalid := ~is_valid & ~np.isnan(values)).any():
        raise DataError(
            f"The outcome {name} must contain non-negative integer counts, but has "
            f"{format_list(np.unique(values[is_invalid]), 4)}. For a rate, use the count as the outcome, "
            "with offset='np.log(exposure)'."
        )
    return counts


def validate_class_count(name: str, kind: OutcomeKind, levels: Sequence[Any], row_count: float) -> None:
    """Reject a measurement or an identifier as the outcome of a model that requires classes."""
    if len(levels) <= MAX_UNCHECKED_CLASS_COUNT:
        return
    is_fractional = all(isinstance(level, float) for level in levels) and any(level % 1 for level in levels)
    if len(levels) <= min(MAX_FRACTIONAL_CLASS_COUNT if is_fractional else MAX_CLASSES, row_count / 2):
        return
    if is_fractional and kind == "binary" and min(levels) >= 0 and max(levels) <= 1:
        advice = "For proportions, use the number of events as the outcome, with trials=."
    elif not isinstance(levels[0], str) or is_numeric_text(levels):
        advice = f"For a measurement, use OLS, or model a threshold with Logit, as in I({name} > ...) ~ ..."
    else:
        advice = "It looks like an identifier: check the left side of the formula."
    raise DataError(
        f"The outcome {name} has {len(levels):,} distinct values ({format_list(levels, 4)}), "
        f"too many to be classes. {advice}"
    )


def encode_binary_outcome(
    values: ColumnValues, event: Label | None = None, name: str = "y"
) -> tuple[Array, tuple[Any, ...]]:
    """Return `values` as 1, 0 and NaN, and the labels (non-event, event).

    One observed label is sufficient if the dtype, a conventional pair or `event` determines the other.
    """
    with np.errstate(all="ignore"):
        column = read_column(values, name).to_levels()
    counts = {level: count for level, count in column.count_levels().items() if count}
    if len({_normalize_label(level) for level in counts}) == 1:
        label = next(iter(counts))
        if column.kind in ("bool", "category") and len(column.levels) == 2:
            counts = dict.fromkeys(column.levels, 1.0)
        elif pair := _find_label_pair([label]):
            complement = pair[1 - pair.index(_normalize_label(label))]
            counts[complement if isinstance(label, str) else 1 - label] = 1.0
        elif event is not None:
            counts[f"not {event}" if label == event else event] = 1.0
    outcome = learn_outcome(name, "binary", counts, column.kind == "category", column.is_ordered, event)
    codes = outcome.encode_column(column)
    return np.where(codes < 0, np.nan, codes), outcome.labels


def _is_count_outcome(name: str, levels: Sequence[Any]) -> bool:
    """Return whether the distinct values of a Poisson outcome are counts, as opposed to two classes."""
    if any(isinstance(level, bool) or not isinstance(level, int | float) for level in levels):
        if len(levels) > 2 and not _find_label_pair(levels):
            raise _build_non_numeric_error(name, "count", levels)
        return False
    if not round_counts(name, np.array(levels, dtype=float)).any():
        raise DataError(f"The outcome {name} is 0 in every row. A Poisson model requires at least one event.")
    return set(levels) != {0, 1}


def _normalize_label(label: Label) -> Any:
    """Return a key that is equal for "Yes" and " yes", and for 1, True and "1"."""
    key = to_level_key(label)
    if isinstance(key, str):
        return key.strip().casefold()
    return str(int(key)) if key in (0, 1) else key


def _find_label_pair(labels: Iterable[Label]) -> tuple[str, str] | None:
    keys = set(map(_normalize_label, labels))
    return next((pair for pair in _BINARY_LABEL_PAIRS if keys.issubset(pair)), None)


def _order_binary_labels(name: str, counts: Mapping[Any, float], event: Label | None) -> tuple[Any, Any]:
    """Return (non-event, event).

    Category order is never used: `pd.read_stata` marks every labeled column as ordered, and files often
    code the event first, as in 1 = Case, 2 = Control.
    """
    labels = list(counts)
    if pair := _find_label_pair(labels):
        # The most frequent spelling represents all spellings of a label.
        spellings = {_normalize_label(label): label for label in sorted(counts, key=counts.__getitem__)}
        labels = list(spellings.values())
        event = spellings.get(pair[1] if event is None else _normalize_label(event), event)
    if len(labels) < 2:
        raise _build_class_count_error(name, counts, "two", "Check the rows that you selected.")
    if len(labels) > 2:
        validate_spelling(name, labels, "use MNLogit")
        advice = (
            f"Model one against the rest, as in I({name} == {labels[-1]!r}), or use MNLogit or OrderedLogit."
        )
        if not isinstance(labels[0], str):
            advice += " For proportions, use event counts with trials=. For other counts, use Poisson."
        raise _build_class_count_error(name, counts, "two", advice)
    first, second = labels
    if event is None:
        raise DataError(
            f"The outcome {name} has the values {first!r} and {second!r}. "
            f"Specify the event: event={first!r} or event={second!r}."
        )
    validate_choice(f"value of {name} for event=", event, labels)
    return (second, first) if first == event else (first, second)


def _order_ordinal_labels(
    name: str, labels: tuple[Any, ...], is_ordered: bool, order: Iterable[Label] | None
) -> tuple[Any, ...]:
    if order is not None:
        keys = [to_level_key(label) for label in ensure_list(order)]
        if invalid_labels := [label for label in labels if keys.count(label) != 1]:
            raise DataError(
                f"order= must list each value of {name} exactly once. Check {format_list(invalid_labels)}."
            )
        return tuple(sorted(labels, key=keys.index))
    if is_ordered:
        return labels
    if any(isinstance(label, str) for label in labels):
        raise DataError(
            f"The outcome {name} is text with no order. List its values from lowest to highest, "
            f"as in order=[{format_list(labels, 20)}], or make it an ordered categorical."
        )
    return tuple(sorted(labels))


def _build_non_numeric_error(name: str, kind: str, levels: Iterable[Label]) -> DataError:
    advice = "Convert it with pd.to_numeric, or model labels with Logit, MNLogit or OrderedLogit."
    if kind == "trials":
        advice = "With trials=, it must be the number of events."
    return DataError(f"The outcome {name} is not numeric: it contains {format_list(levels, 4)}. {advice}")


def _build_class_count_error(name: str, counts: Mapping[Any, float], expected: str, advice: str) -> DataError:
    classes = format_list(
        (f"{label!r} ({format_count(count, 'row')})" for label, count in counts.items()), 10, False
    )
    return DataError(
        f"The outcome {name} must have {expected} values, but has {len(counts)}: {classes or 'it is empty'}. "
        f"{advice}"
    )
