"""The levels of a categorical factor: their validation, order and codes."""

from collections.abc import Mapping, Sequence
from typing import Any

from logitstat.errors import DataError
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.spec import ModelSpec
from logitstat.frames.checks import (
    MAX_CODED_LEVEL_COUNT,
    is_numeric_text,
    quote_name,
    validate_spelling,
    validate_text_levels,
)
from logitstat.frames.columns import Column, ColumnKind, is_mixed_levels, to_level_key
from logitstat.frames.numeric_text import describe_numeric_text
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array


def order_levels(
    spec: ModelSpec, factor: Factor, kind: ColumnKind, counts: Mapping[Any, float], row_count: int
) -> list[Any]:
    """Return the levels that have rows, validated and in order."""
    levels = [level for level, count in counts.items() if count or kind == "bool"]
    validate_factor_levels(spec, factor, kind, levels, row_count)
    listed_levels = spec.contrasts.get(factor.name, (None, None))[1]
    if listed_levels is None:
        return levels if kind == "category" else sorted(levels)
    indices = {to_level_key(level): index for index, level in enumerate(listed_levels)}
    if unlisted := [level for level in levels if to_level_key(level) not in indices]:
        raise DataError(
            f"{factor.name} has {format_list(unlisted)}, which levels= does not list. "
            "Add them, or drop those rows."
        )
    return [listed_levels[index] for index in sorted(indices[to_level_key(level)] for level in levels)]


def validate_factor_levels(
    spec: ModelSpec, factor: Factor, kind: ColumnKind, levels: Sequence[Any], row_count: int
) -> None:
    """Raise DataError if a factor that C() does not declare is unlikely to be meant as categorical."""
    if factor.is_declared_categorical:
        return
    name = factor.name
    if kind in ("text", "date"):
        is_aggregated = "trials" in spec.roles or "freq_weights" in spec.roles
        validate_text_levels(name, kind, levels, row_count, is_aggregated)
        validate_spelling(name, levels, f"write C({quote_name(name)})")
    elif kind == "category" and is_mixed_levels(levels):
        numbers = [level for level in levels if not isinstance(level, str)]
        if len(numbers) > MAX_CODED_LEVEL_COUNT:  # a measurement with some value labels
            raise DataError(
                f"{describe_numeric_text(name, levels)} To keep the number behind each value label, pass "
                "convert_categoricals=False to pd.read_stata or pd.read_spss. To use each value as a level, "
                f"write C({quote_name(name)})."
            )


def build_numeric_text_note(factor: Factor, kind: ColumnKind, levels: Sequence[Any]) -> str | None:
    """Return a note for numbers that are fitted as levels only because they are stored as text."""
    is_text = kind == "text" or (kind == "category" and is_mixed_levels(levels))
    if is_text and not factor.is_declared_categorical and len(levels) > 2 and is_numeric_text(levels):
        return (
            f"{factor.name} is text, so each of its {len(levels)} values is a level. For a slope, convert it."
        )
    return None


def encode_levels(design: Design, name: str, column: Column) -> Array:
    """Return a factor's numbers, or each row's index among the factor's levels: -1 for an unknown level."""
    if name not in design.level_codes:
        return column.values
    return column.to_levels().map_levels(design.level_codes[name])
