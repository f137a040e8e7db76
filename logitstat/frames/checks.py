"""Checks for columns that can be fitted but are almost certainly misread, and for misread files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from logitstat.errors import DataError
from logitstat.frames.numeric_text import (
    MAX_TEXT_LENGTH,
    NUMBER_PATTERN,
    describe_numeric_text,
    match_most_levels,
)
from logitstat.utils.formatting import format_list
from logitstat.utils.validation import find_closest_match

MAX_CODED_LEVEL_COUNT = 20  # up to this many numbers or dates as text can be codes for levels
MIN_IDENTIFIER_LEVEL_COUNT = 51  # fewer distinct values can be a real factor in a small sample
MIN_IDENTIFIER_SHARE = 0.9  # distinct values per row
HEADER_SAMPLE_SIZE = 5  # a file read with the wrong separator has very few columns

_CATEGORICAL_ADVICE = "make the column a pandas categorical"
_DATE_PATTERN = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T]\d\d?:\d\d.*)?\s*"
)


def quote_name(name: str) -> str:
    """Return a column name as it must be written in a formula."""
    if "`" in name:
        return f"Q({name!r})"
    return name if all(part.isidentifier() for part in name.split(".")) else f"`{name}`"


def is_numeric_text(levels: Sequence[object]) -> bool:
    return match_most_levels(NUMBER_PATTERN, levels)


def is_date_text(levels: Sequence[object]) -> bool:
    return match_most_levels(_DATE_PATTERN, levels)


def validate_text_levels(
    name: str, kind: str, levels: Sequence[object], row_count: float, is_aggregated: bool, advice: str = ""
) -> None:
    """Reject dates, numbers stored as text, and identifiers.

    In aggregated data, every row can have a distinct level. `advice` says how to accept the levels anyway.
    """
    override = f"To use each value as a level, {advice or f'write C({quote_name(name)})'}."
    has_many_levels = len(levels) > MAX_CODED_LEVEL_COUNT
    if kind == "date" or (has_many_levels and is_date_text(levels)):
        raise DataError(
            f"{name} contains dates or times ({format_list(map(str, levels), 3)}). Derive a number from it, "
            f"such as the year or the days since a start date (pd.to_datetime parses text). {override}"
        )
    if has_many_levels and is_numeric_text(levels):
        raise DataError(f"{describe_numeric_text(name, levels)} {override}")
    if len(levels) >= max(MIN_IDENTIFIER_LEVEL_COUNT, MIN_IDENTIFIER_SHARE * row_count) and not is_aggregated:
        raise DataError(
            f"{name} looks like an identifier: {len(levels):,} distinct values in {row_count:,.0f} rows "
            f"({format_list(levels, 3)}). Exclude it, as in y ~ . - {quote_name(name)}. {override}"
        )


def validate_spelling(name: str, levels: Iterable[object], advice: str) -> None:
    """Reject labels that differ only in case, outer spaces or Unicode form."""
    texts = [level for level in levels if isinstance(level, str)]
    if conflicts := _find_conflicts(texts, _normalize_spelling):
        raise DataError(
            f"{name} has values that differ only in case, outer spaces or Unicode form: "
            f"{format_list(conflicts)}. Merge them with "
            f"df[{name!r}].str.normalize('NFKC').str.strip().str.lower(), or {advice} if they are distinct."
        )


def validate_group_spelling(name: str, kind: str, levels: Collection[object]) -> None:
    """Reject text in which a variant spelling would split a cluster, a stratum or another group of rows."""
    if kind != "text":
        return
    validate_spelling(name, levels, _CATEGORICAL_ADVICE)
    integers = [level for level in levels if isinstance(level, str) and level.removesuffix(".0").isdecimal()]
    if conflicts := _find_conflicts(integers, lambda text: text.removesuffix(".0").lstrip("0")):
        raise DataError(
            f"{name} has the same number in different formats: {format_list(conflicts)}. Merge them with "
            f"pd.to_numeric, or {_CATEGORICAL_ADVICE} if they are distinct."
        )


def validate_compared_spelling(name: str, levels: Iterable[object], literals: Collection[str]) -> None:
    """Reject text `levels` that an expression would not match, because it has another spelling of them."""
    literals_by_key = {_normalize_spelling(literal): literal for literal in literals}
    for level in levels if literals else ():
        is_unlisted = isinstance(level, str) and level not in literals
        if is_unlisted and (literal := literals_by_key.get(_normalize_spelling(str(level)))):
            raise DataError(
                f"{name} has the value {level!r}, which differs from the expression's {literal!r} only in "
                "case, outer spaces or Unicode form, and would not match it. Correct the column or the "
                f"expression, or {_CATEGORICAL_ADVICE} if they are distinct."
            )


def _normalize_spelling(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _find_conflicts(texts: Sequence[str], normalize: Callable[[str], str]) -> list[str]:
    """Return the distinct `texts` that share a normalized form, with such variants adjacent."""
    keys = list(map(normalize, texts))
    if len(set(keys)) == len(keys):
        return []
    counts = Counter(keys)
    return [text for key, text in sorted(zip(keys, texts, strict=True)) if counts[key] > 1]


def diagnose_file_parsing(names: Sequence[str], expected_name: str) -> str | None:
    """Return why `expected_name` is not a column, if `names` show that the file was parsed incorrectly."""
    for name in names[:HEADER_SAMPLE_SIZE]:
        for separator in ";\t|,":
            parts = [part.strip(' "') for part in name.split(separator)]
            if len(parts) > 1 and (expected_name in parts or (len(names) == 1 and len(parts) > 2)):
                return (
                    f"One column is named {name[:80]!r}, so the file was read with the wrong separator. "
                    f"Read it again with pd.read_csv(..., sep={separator!r})."
                )
    for name in names:
        if name.strip(" \t\u00a0\ufeff\"'") == expected_name:
            return (
                f"The column is named {name!r}, with spaces or quotes around it. "
                "Clean the names with df.columns = df.columns.str.strip(' \"')."
            )
    unnamed_count = sum(name.startswith("Unnamed: ") for name in names)
    if len(names) == 1 or unnamed_count >= max(len(names) / 2, 2) or names[1:] == ("Unnamed: 1",):
        return (
            f"The header is {format_list(names, 3)}, which may be a title line above the real header. "
            "Read the file again with pd.read_csv(..., skiprows=...)."
        )
    if sum(bool(NUMBER_PATTERN.fullmatch(name[:MAX_TEXT_LENGTH])) for name in names) > len(names) / 2:
        return (
            f"The columns are named {format_list(names, 3)}, so the data may have no header. "
            "Name them, as with pd.read_csv(..., names=[...])."
        )
    return None


def describe_missing_column(name: str, names: tuple[str, ...]) -> str:
    """Return the message for a `name` that is not among the column `names`."""
    cause = diagnose_file_parsing(names, name)
    if cause is None and (match := find_closest_match(name, names)) is not None:
        cause = f"Did you mean {quote_name(match)}?"
    if cause is None:
        cause = f"The columns are {format_list(names, 30)}." if names else "The data has no columns."
    return f"There is no column {name!r}. {cause}"
