"""The candidate variables of a scorecard: each term of a formula, wrapped in `encode_woe`."""

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pandas.api.types import is_list_like

from logitstat.errors import DataError, FormulaError
from logitstat.estimation.scorecard_info import ExcludedVariable
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import parse_code
from logitstat.formula.literals import format_literal
from logitstat.formula.parser import MAX_COEFFICIENTS
from logitstat.formula.spec import ModelSpec
from logitstat.formula.tokenizer import CLOSING_BRACKETS, OPENING_BRACKETS, tokenize_formula
from logitstat.formula.woe import fit_woe
from logitstat.formula.woe_calls import WOE_FUNCTION, is_woe_call
from logitstat.frames.checks import (
    MAX_CODED_LEVEL_COUNT,
    MIN_IDENTIFIER_LEVEL_COUNT,
    is_date_text,
    is_numeric_text,
    quote_name,
)
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.frames.identifiers import (
    MIN_DISTINCT_SHARE,
    PROBE_ROW_COUNT,
    has_identifier_name,
    is_numeric_identifier,
)
from logitstat.scorecard.bin_tables import get_variable_names
from logitstat.utils.validation import validate_choice

_MONTH_TEXT = re.compile(
    r"(?i)\s*(\d{4}[-/](0\d|1[0-2])|"
    r"(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- /](\d\d?,? )?\d{2,4})\s*"
)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_GROUPED_NUMBER = re.compile(r"-?\d{1,3}(\.\d{3})?")  # "1.200" can be 1200

type BinOptions = Mapping[str, Sequence[object] | Mapping[str, object]]
"""By variable: its edges, its groups of levels, or keywords of `encode_woe`."""


def build_candidates(
    spec: ModelSpec, frame: Frame, bins: BinOptions | None, defaults: Mapping[str, object]
) -> tuple[ModelSpec, list[ExcludedVariable]]:
    """Return the spec of the binned terms, and the columns under "." that cannot be variables."""
    if not spec.formula or not spec.has_intercept:
        raise FormulaError("A scorecard requires a formula with an intercept, such as 'target ~ .'.")
    if interactions := [":".join(term) for term in spec.terms if len(term) > 1]:
        raise FormulaError(
            f"{interactions[0]} is an interaction, but a scorecard gives points to each variable separately. "
            "Combine its variables into one column."
        )
    if not isinstance(bins, Mapping | None):
        raise DataError("bins must be a dict, as in bins={'age': [25, 40, 60]}.")
    bins, variable_names = bins or {}, get_variable_names(spec.factors)
    for name in bins:
        validate_choice("variable in bins=", name, list(variable_names.values()))
    is_aggregated = "trials" in spec.roles or "freq_weights" in spec.roles
    factors, excluded = {}, []
    for factor in spec.factors.values():
        name = variable_names[factor.name]
        if factor.info.is_bare_column and not factor.is_declared_categorical:
            column = frame.get_column(factor.info.columns[0])
            is_optional = name in spec.dot_columns and name not in bins
            if is_optional and (reason := _find_exclusion_reason(name, column, is_aggregated)):
                excluded.append(ExcludedVariable(name, reason))
                continue
            if _is_plain_number_text(column):
                factor = Factor(factor.name, f"pd.to_numeric({factor.code})", f"pd.to_numeric({factor.text})")
        factor = _wrap_factor(factor, name, bins, defaults)
        factors[factor.name] = factor
    terms = ((), *((name,) for name in factors))
    return replace(spec, factors=factors, terms=terms, contrasts={}, dot_columns=frozenset()), excluded


def _wrap_factor(factor: Factor, name: str, bins: BinOptions, defaults: Mapping[str, object]) -> Factor:
    if is_woe_call(factor.code):
        if name in bins:
            raise DataError(f"{name} is binned in the formula, so pass its options there, not in bins=.")
        return factor
    options = {**defaults, **(_read_options(name, bins[name]) if name in bins else {})}
    text = factor.text
    if factor.is_declared_categorical:
        options["categorical"] = True
        text = quote_name(factor.info.columns[0]) if factor.info.is_bare_column else _get_first_argument(text)
    literals = {key: format_literal(value) for key, value in options.items()}
    if None in literals.values():
        raise DataError(f"The options in bins[{name!r}] must be numbers, text or lists of those.")
    keywords = "".join(
        f", {key}={ast.unparse(parse_code(str(literal)))}" for key, literal in literals.items()
    )
    code = f"{WOE_FUNCTION}({factor.code}{keywords})"
    return Factor(f"{WOE_FUNCTION}({text})", code, f"{WOE_FUNCTION}({text}{keywords})")


def _get_first_argument(call_text: str) -> str:
    """Return the text of `x` in a call such as C(x, Sum)."""
    depth = 0
    for token in tokenize_formula(call_text, frozenset()):
        depth += token.is_symbol(*OPENING_BRACKETS) - token.is_symbol(*CLOSING_BRACKETS)
        if depth == 1 and token.is_symbol(","):
            break
    return call_text[call_text.index("(") + 1 : min(token.start, len(call_text) - 1)]


def _read_options(name: str, options: Sequence[object] | Mapping[str, object]) -> Mapping[str, object]:
    if isinstance(options, Mapping):
        for key in options:
            validate_choice(f"option in bins[{name!r}]", key, list(inspect.signature(fit_woe).parameters)[1:])
        return options
    if not is_list_like(options):
        raise DataError(
            f"bins[{name!r}] must be a list of edges, a list of groups of levels, or a dict of options."
        )
    items = list(options)
    return {"edges" if all(isinstance(item, int | float | np.number) for item in items) else "groups": items}


def _list_used_levels(column: Column) -> list[object]:
    return [level for level, count in column.count_levels().items() if count]


def _is_plain_number_text(column: Column) -> bool:
    """Whether text has only one reading as numbers, as when blank cells kept a file's column as text."""
    if column.kind != "text" or len(column.levels) <= MAX_CODED_LEVEL_COUNT:
        return False
    levels = list(map(str, column.levels))
    is_ambiguous = all(map(_GROUPED_NUMBER.fullmatch, levels)) and any("." in level for level in levels)
    return all(map(_PLAIN_NUMBER.fullmatch, levels)) and not is_ambiguous


def _find_exclusion_reason(name: str, column: Column, is_aggregated: bool) -> str | None:
    values = column.values if column.missing is None else column.values[~column.missing]
    if not len(values):
        return "Missing in every row"
    is_constant = (values[:PROBE_ROW_COUNT] == values[0]).all() and (values == values[0]).all()
    if is_constant and column.missing is None:  # otherwise, being missing can be informative
        return "Constant"
    if column.kind == "number":
        return "Identifier" if is_numeric_identifier(name, column) else None
    levels = _list_used_levels(column)
    is_month_text = all(_MONTH_TEXT.fullmatch(str(level)) for level in levels)
    if column.kind == "date" or is_date_text(levels) or is_month_text:
        return "Date"
    if len(levels) < MIN_IDENTIFIER_LEVEL_COUNT or (
        is_numeric_text(levels) and not has_identifier_name(name)
    ):
        return None
    is_distinct = len(levels) >= MIN_DISTINCT_SHARE * len(values) and not is_aggregated
    return "Identifier or free text" if is_distinct or len(levels) > MAX_COEFFICIENTS else None
