"""Numbers stored as text: their detection, and the pandas code that converts them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from logitstat.utils.formatting import format_list

NUMBER_PATTERN = re.compile(
    r"\s*\(?[-+−]?\s?[$€£¥]?\s?[-+]?(?P<digits>\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£¥]?[-)]?\s*"
)
MAX_TEXT_LENGTH = 60  # characters that a pattern examines; longer than any formatted number or date
MIN_MATCH_SHARE = 0.9  # of the levels; allows for codes such as "n/a"
LEVEL_SAMPLE_SIZE = 1000  # levels that estimate that share
MAX_EXACT_DIGIT_COUNT = 15  # significant decimal digits that float64 always preserves

_UNIT_SYMBOLS = "%$€£¥"
_NEUTRAL_SEPARATORS = "' \u00a0\u202f"  # thousands separators under either decimal mark
_DIGIT_CLASSES = str.maketrans("23456789", "1" * 8)


class NumberFormat(NamedTuple):
    decimal_mark: str
    thousands_separator: str

    def accepts_digits(self, digits: str) -> bool:
        """Return whether the separators are in valid positions. Groups of two digits are Indian notation."""
        separator = f"[{self.thousands_separator}{_NEUTRAL_SEPARATORS}]"
        grouped = rf"(?!0)\d{{1,3}}({separator}\d{{2,3}})*{separator}\d{{3}}"
        return bool(re.fullmatch(rf"({grouped}|\d*)([{self.decimal_mark}]\d*)?", digits.strip()))


DECIMAL_POINT = NumberFormat(".", ",")
DECIMAL_COMMA = NumberFormat(",", ".")


class Conversion(NamedTuple):
    """Regular-expression replacements, in order, that precede `pd.to_numeric`."""

    replacements: tuple[tuple[str, str], ...]
    should_normalize: bool

    def format_code(self, name: str) -> str:
        calls = [".str.normalize('NFKC')"] * self.should_normalize
        calls += [f".str.replace({old!r}, {new!r}, regex=True)" for old, new in self.replacements]
        # Without astype, .str would turn the numbers in a mixed column into NaN.
        return f"df[{name!r}] = pd.to_numeric(df[{name!r}].astype('str'){''.join(calls)}, errors='coerce')"

    def convert_texts(self, texts: Sequence[str]) -> pd.Series:
        """Return what the code gives for each text, indexed by the text."""
        series = pd.Series(texts, index=texts, dtype="str")
        series = series.str.normalize("NFKC") if self.should_normalize else series
        for old, new in self.replacements:
            series = series.str.replace(old, new, regex=True)
        return pd.to_numeric(series, errors="coerce")


def match_most_levels(pattern: re.Pattern[str], levels: Sequence[object]) -> bool:
    sample = levels[:: max(1, len(levels) // LEVEL_SAMPLE_SIZE)]
    match_count = sum(bool(pattern.fullmatch(str(level)[:MAX_TEXT_LENGTH])) for level in sample)
    return match_count >= MIN_MATCH_SHARE * len(sample)


def describe_numeric_text(name: str, levels: Sequence[object]) -> str:
    """Return the message for numbers stored as text, with each conversion that is consistent with them."""
    # One text for each pattern of digits and symbols represents all levels.
    texts = list({text.translate(_DIGIT_CLASSES): text for text in map(str, reversed(levels))}.values())[::-1]
    digits_by_text = {
        text: unicodedata.normalize("NFKC", match["digits"])
        for text in texts
        if len(text) <= MAX_TEXT_LENGTH and (match := NUMBER_PATTERN.fullmatch(text))
    }
    rejected = {
        number_format: [
            text for text, digits in digits_by_text.items() if not number_format.accepts_digits(digits)
        ]
        for number_format in (DECIMAL_POINT, DECIMAL_COMMA)
    }
    opening = f"{name} contains numbers stored as text ({format_list(levels, 3)})."
    if all(rejected.values()):
        conflicts = ", and ".join(
            f"{number_format.decimal_mark!r} does not fit {format_list(values, 3)}"
            for number_format, values in rejected.items()
        )
        return (
            f"{opening} No single conversion applies: as the decimal mark, {conflicts}. "
            "Correct those values, then convert the column with pd.to_numeric."
        )
    numbers = list(digits_by_text)
    has_marks = any(mark in digits for digits in digits_by_text.values() for mark in ".,")
    formats = [candidate for candidate, values in rejected.items() if not values][: 1 + has_marks]
    conversions = [_build_conversion(number_format, numbers) for number_format in formats]
    results = [conversion.convert_texts(texts) for conversion in conversions]
    if len(formats) == 1:
        advice = f"Convert it first: {_describe_conversion(name, conversions[0], results[0], numbers)}"
    else:
        advice = "The separators are ambiguous. " + " ".join(
            f"If {number_format.decimal_mark!r} is the decimal mark: "
            f"{_describe_conversion(name, conversion, result, numbers)}"
            for number_format, conversion, result in zip(formats, conversions, results, strict=True)
        )
    if DECIMAL_COMMA in formats and any("," in text for text in numbers):
        advice += " For a decimal comma, you can also read the file with decimal=','."
    if results[0].hasnans:
        advice += f" These values become NaN: {format_list(results[0].index[results[0].isna()])}."
    if any(len(digits) > MAX_EXACT_DIGIT_COUNT and digits.isdigit() for digits in digits_by_text.values()):
        advice += f" Digits beyond the first {MAX_EXACT_DIGIT_COUNT} can be lost."
    return f"{opening} {advice}"


def _build_conversion(number_format: NumberFormat, numbers: Sequence[str]) -> Conversion:
    characters = {character for text in numbers for character in text.strip()}
    replacements = []
    if any(text.rstrip().endswith("-") for text in numbers):
        replacements.append((r"^(.*)-\s*$", r"-\1"))
    removable = f"{_UNIT_SYMBOLS}{_NEUTRAL_SEPARATORS}{number_format.thousands_separator})"
    if removed := "".join(sorted(characters.intersection(removable))):
        replacements.append((f"[{removed}]", ""))
    if number_format.decimal_mark == "," and "," in characters:
        replacements.append((",", "."))
    if characters.intersection("−("):  # accounting notation writes -5 as (5)
        replacements.append(("[−(]", "-"))
    has_wide_digits = any(character.isdigit() and not character.isascii() for character in characters)
    return Conversion(tuple(replacements), has_wide_digits)


def _describe_conversion(
    name: str, conversion: Conversion, results: pd.Series, numbers: Sequence[str]
) -> str:
    """Return the code, with an example of its result for each symbol that occurs in `numbers`."""
    examples = {
        symbol: text
        for text in reversed(numbers)
        for symbol in text.strip()
        if symbol in f".,(−{_UNIT_SYMBOLS}"
    }
    readings = [f"{text!r} becomes {results[text]:.15g}" for text in dict.fromkeys(examples.values())]
    return f"{conversion.format_code(name)}{f' ({", ".join(readings)})' if readings else ''}."
