"""The selection of the expressions of a design that are variables.

A source column is a variable if it enters the design as it is, or through a function with a nonzero
derivative. Otherwise the model reads it *indirectly*: it parses text, fills missing values, merges levels
or takes steps. The variable is then the innermost expression that completes that conversion.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from logitstat.errors import LogitstatError
from logitstat.formula.analysis import analyze_expression
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor, evaluate_factor
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.inference.subexpressions import (
    classify_factor_shape,
    format_expression,
    list_enclosing_expressions,
    parse_expression,
    substitute_expressions,
)
from logitstat.sources.base import Dataset

SAMPLE_ROW_COUNT = 256  # rows of a partition, besides its extremes, on which expressions are evaluated
MAX_SAMPLE_COUNT = 8  # partitions
# The increment that tests for a step function is far below the width of a step, and far above rounding.
SPREAD_INCREMENT = 1e-7  # standard deviations
MAGNITUDE_INCREMENT = 1e-12  # relative to the value

type ExpressionKind = Literal["levels", "number", "step"]


def select_expressions(dataset: Dataset) -> dict[str, ExpressionKind]:
    """Return the text and kind of each expression that is a variable."""
    design = dataset.design
    factors = {factor.name: factor for group in design.variables.values() for factor in group}
    computed_factors = [factor for factor in factors.values() if not factor.info.is_bare_column]
    if not computed_factors:
        return {}
    columns = tuple(dict.fromkeys(column for factor in computed_factors for column in factor.info.columns))
    samples = dataset.map_reduce_frames(lambda frame: [_sample_frame(frame, columns)])
    indices = np.unique(np.linspace(0, len(samples) - 1, MAX_SAMPLE_COUNT).astype(int))
    return _ExpressionSelector(design, [samples[index] for index in indices]).select_expressions(
        computed_factors
    )


def _sample_frame(frame: Frame, names: tuple[str, ...]) -> Frame:
    columns = {name: frame.get_column(name) for name in names}
    rows = np.linspace(0, len(frame) - 1, SAMPLE_ROW_COUNT).astype(int).tolist()
    for column in columns.values():
        if column.values.ndim == 1:
            rows += [column.values.argmin(), column.values.argmax()]
    return frame.replace_columns(columns).take_rows(np.unique(rows))


class _ExpressionSelector:
    def __init__(self, design: Design, samples: Sequence[Frame]) -> None:
        self.design, self.samples = design, samples
        self.selected: dict[str, ExpressionKind] = {}

    def select_expressions(self, factors: Sequence[Factor]) -> dict[str, ExpressionKind]:
        for factor in factors:
            if not factor.is_rowwise and self._can_vary_independently(factor):
                self._select_factor(factor, "number")
        indirect_columns = {name for name in self.design.variables if self._is_indirect(name)}
        # Numeric and single-column factors come first, so that later factors can be functions of them.
        for factor in sorted(factors, key=lambda item: (self._has_levels(item), len(item.info.columns))):
            code, _ = substitute_expressions(factor.code, frozenset(self.selected))
            columns = [name for name in analyze_expression(code).columns if name in indirect_columns]
            if not columns or not factor.is_rowwise:
                continue
            if self._has_levels(factor) and indirect_columns.issuperset(factor.info.columns):
                self._select_factor(factor, "levels")
            else:
                self._select_conversions(factor, columns)
        return self.selected

    def _has_levels(self, factor: Factor) -> bool:
        return self.design.codings[factor.name].levels is not None

    def _select_factor(self, factor: Factor, numeric_kind: ExpressionKind) -> None:
        if self._has_levels(factor):
            self.selected[format_expression(factor.code)] = "levels"
        elif self.design.codings[factor.name].column_count == 1:
            self.selected[format_expression(factor.code)] = numeric_kind

    def _can_vary_independently(self, factor: Factor) -> bool:
        """Return whether holding the other factors fixed is meaningful: it is not for `x + I(x**2)`."""
        others = (other for name in factor.info.columns for other in self.design.variables[name])
        return self._has_levels(factor) or all(other is factor or self._has_levels(other) for other in others)

    def _is_indirect(self, name: str) -> bool:
        factors = self.design.variables[name]
        if any(factor.info.is_bare_column for factor in factors):
            return False
        factors = [factor for factor in factors if format_expression(factor.code) not in self.selected]
        if not all(factor.is_rowwise for factor in factors):
            return False
        return not self._is_smooth_input(name, factors) or all(
            self._has_levels(factor) or self._is_step(factor, name) for factor in factors
        )

    def _is_smooth_input(self, name: str, factors: Sequence[Factor]) -> bool:
        """Return whether a column is numeric, and is required to be present by one of `factors`."""
        is_numeric = all(sample.get_column(name).kind == "number" for sample in self.samples)
        return is_numeric and any(name not in factor.info.nullable_columns for factor in factors)

    def _select_conversions(self, factor: Factor, columns: Sequence[str]) -> None:
        conversions = dict(
            self._find_conversion(factor, name, ancestors)
            for name in columns
            for ancestors in list_enclosing_expressions(parse_expression(factor.code), name)
        )
        text, kind = next(iter(conversions.items()))
        code, _ = substitute_expressions(factor.code, frozenset(conversions))
        is_only_use = all(self.design.variables[name] == [factor] for name in factor.info.columns)
        rewritten = replace(factor, code=code)
        is_rescaled = rewritten.info.columns == (text,) and classify_factor_shape(rewritten, text) == "line"
        if "" in conversions:
            self._select_factor(factor, "number")
        elif is_only_use and is_rescaled and kind != "levels" and not factor.info.has_transform:
            self._select_factor(factor, kind)  # report it in the units of its coefficient
        else:
            self.selected |= conversions

    def _find_conversion(self, factor: Factor, name: str, ancestors: list[str]) -> tuple[str, ExpressionKind]:
        """Return the first of `ancestors` that converts the column `name`, or "" if none does."""
        needs_step = self._is_smooth_input(name, self.design.variables[name])
        for code in ancestors:
            candidate = replace(factor, name=code, code=code)
            if name in factor.info.nullable_columns and name not in candidate.info.nullable_columns:
                continue
            results = [self._evaluate_expression(candidate, sample) for sample in self.samples]
            kinds = {result.kind if result and result.values.ndim == 1 else None for result in results}
            if "bool" in kinds:
                return format_expression(code), "levels"
            if kinds == {"number"} and (not needs_step or self._is_step(candidate, name)):
                return format_expression(code), "step" if needs_step else "number"
        return "", "number"

    def _evaluate_expression(self, factor: Factor, frame: Frame) -> Column | None:
        """Return None for a subexpression that is not a column, such as `s.str`."""
        try:
            return evaluate_factor(factor, frame, self.design.functions)
        except LogitstatError:
            return None

    def _is_step(self, factor: Factor, name: str) -> bool:
        """Return whether a numeric factor is constant or undefined just above each sampled value."""
        for sample in self.samples:
            column = sample.get_column(name)
            x = column.values.astype(float)
            increment = SPREAD_INCREMENT * (np.std(x) or 1.0) + MAGNITUDE_INCREMENT * np.abs(x)
            results = [
                self._evaluate_expression(
                    factor, sample.replace_columns({name: Column(x + multiple * increment)})
                )
                for multiple in (1, 2, 3)
            ]
            changes = np.abs(np.diff([result.values for result in results if result], axis=0))
            # A step can fall within one of the two increments, but not within both.
            if len(changes) and (changes > 0).all(axis=0).any():
                return False
        return True
