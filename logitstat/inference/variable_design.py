"""VariableDesign: a Design in which each variable is a column that can be assigned."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from logitstat.dataset.new_data import convert_values, encode_factor
from logitstat.errors import DataError
from logitstat.estimation.variable_summary import VariableSummary
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor, evaluate_factor
from logitstat.formula.spec import require_rowwise
from logitstat.frames.column_types import FLOAT64_TYPE, convert_column
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import Frame
from logitstat.inference.subexpressions import format_expression, substitute_expressions
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice


class VariableDesign:
    """The variables of a model, and the terms that depend on each.

    Attributes
    ----------
    source_design
        The design of the fit, which reads source columns.
    design
        The same terms, where each expression that is a variable is read from a column named by its text.
    expressions
        The factor that computes each such column from the source columns.
    """

    def __init__(self, source_design: Design, variables: Mapping[str, VariableSummary]) -> None:
        self.source_design, self.variables = source_design, variables
        self.expressions: dict[str, Factor] = {}
        self.design = source_design
        if texts := frozenset(text for variable in variables.values() for text in variable.expressions):
            factors = {
                name: self._rewrite_factor(factor, texts) for name, factor in source_design.factors.items()
            }
            self.design = replace(source_design, factors=factors)

    def _rewrite_factor(self, factor: Factor, texts: frozenset[str]) -> Factor:
        """Substitute the expressions in `factor`, and record them. Their code comes only from the design."""
        if factor.info.is_bare_column:
            return factor
        if (text := format_expression(factor.code)) in texts:
            self.expressions[text] = factor
            return replace(factor, code=f"Q({text!r})", is_rowwise=True)
        if not factor.is_rowwise:
            return factor
        code, replaced = substitute_expressions(factor.code, texts)
        for text, original_code in replaced.items():
            self.expressions.setdefault(text, replace(factor, name=text, code=original_code, text=text))
        return replace(factor, code=code)

    @cached_property
    def offset_columns(self) -> tuple[str, ...]:
        offset = self.design.roles.get("offset")
        return () if offset is None else offset.info.columns

    @cached_property
    def _slope_terms(self) -> list[Term]:
        return [term for random_term in self.design.random_terms for term in random_term.terms]

    @cached_property
    def random_columns(self) -> list[str]:
        """The columns that random slopes read."""
        return self.get_term_columns(self._slope_terms)

    @cached_property
    def setting_names(self) -> list[str]:
        """The names that `at=` accepts: variables, source columns and the columns of the offset."""
        return list(dict.fromkeys([*self.variables, *self.source_design.variables, *self.offset_columns]))

    @cached_property
    def _column_variables(self) -> dict[str, str]:
        return {column: name for name in self.variables for column in self.get_columns(name)}

    def get_columns(self, name: str) -> tuple[str, ...]:
        """Return the columns of `design` that hold a variable."""
        return self.variables[name].expressions or (name,)

    def get_source_columns(self, name: str) -> list[str]:
        factors = [self.expressions[text] for text in self.variables[name].expressions]
        return list(dict.fromkeys(column for factor in factors for column in factor.info.columns)) or [name]

    def find_variables(self, name: str, description: str = "variable") -> list[str]:
        """Return `[name]` for a variable, and for a source column the variables that are computed from it."""
        validate_choice(description, name, dict.fromkeys([*self.variables, *self.source_design.variables]))
        if name in self.variables:
            return [name]
        return [variable for variable in self.variables if name in self.get_source_columns(variable)]

    def get_factors(self, name: str) -> list[Factor]:
        return [factor for column in self.get_columns(name) for factor in self.design.variables[column]]

    def get_terms(self, columns: Iterable[str]) -> list[Term]:
        """Return the terms that read any of `columns`."""
        names = {factor.name for column in columns for factor in self.design.variables.get(column, ())}
        return [term for term in self.design.predictors if not names.isdisjoint(term.factors)]

    def get_variable_terms(self, name: str) -> list[Term]:
        return self.get_terms(self.get_columns(name))

    def get_term_columns(self, terms: Iterable[Term]) -> list[str]:
        factors = (self.design.factors[name] for term in terms for name in term.factors)
        return list(dict.fromkeys(column for factor in factors for column in factor.info.columns))

    def get_term_variables(self, terms: Iterable[Term]) -> list[str]:
        return list(dict.fromkeys(self._column_variables[column] for column in self.get_term_columns(terms)))

    def get_interacting_variables(self, name: str) -> list[str]:
        return [other for other in self.get_term_variables(self.get_variable_terms(name)) if other != name]

    def describe_shared_columns(self, names: Collection[str]) -> list[str]:
        """Return a note for each source column that one of `names` shares with another variable."""
        variables_by_column: dict[str, list[str]] = {}
        for name in self.variables:
            for column in self.get_source_columns(name):
                variables_by_column.setdefault(column, []).append(name)
        return [
            f"Several variables depend on the column {column}: {format_list(group, quote=False)}. "
            "The effect of each holds the values of the others fixed."
            for column, group in variables_by_column.items()
            if len(group) > 1 and any(name in names for name in group)
        ]

    def evaluate_column(self, factor: Factor, frame: Frame) -> Column:
        return evaluate_factor(factor, frame, self.design.functions)

    def evaluate_factors(self, terms: Iterable[Term], frame: Frame) -> dict[str, Array]:
        """Return the numbers or level codes of the factors of `terms`, on rows with assigned values."""
        factors = {name: self.design.factors[name] for term in terms for name in term.factors}
        require_rowwise(factors.values(), "changing its inputs")
        return {name: self.encode_factor(factor, frame) for name, factor in factors.items()}

    def evaluate_random_design(
        self, frame: Frame, factor_values: Mapping[str, Array] = frozendict()
    ) -> Array | None:
        """Return the random columns of a mixed model. `factor_values` takes precedence over `frame`."""
        values = self.evaluate_factors(self._slope_terms, frame) | dict(factor_values)
        return self.design.build_random_design(values, len(frame))

    def get_random_factors(self, columns: Collection[str]) -> list[Factor]:
        """Return the factors of random slopes that read any of `columns`."""
        factors = (self.design.factors[name] for name in self.design.random_layout.factor_names)
        return [factor for factor in factors if any(column in columns for column in factor.info.columns)]

    def encode_factor(self, factor: Factor, frame: Frame) -> Array:
        """Return the numbers or level codes of a factor. Undefined values and unknown levels are errors."""
        column = self._require_defined(factor, self.evaluate_column(factor, frame))
        values = encode_factor(self.design, factor, column, unseen="nan")
        levels = self.design.codings[factor.name].levels
        if levels is not None and (values < 0).any():
            column = column.to_levels()
            unknown_level = column.levels[column.values[values.argmin()]]
            raise DataError(
                f"Unknown level of {factor.name}: {format_list([unknown_level])}. "
                f"Choose from {format_list(levels, 40)}."
            )
        return values

    def evaluate_offset(self, frame: Frame) -> Array:
        factor = self.design.roles["offset"]
        return self._require_defined(factor, self.evaluate_column(factor, frame)).values

    def _require_defined(self, factor: Factor, column: Column) -> Column:
        if column.missing is not None or column.has_infinity:
            inputs = format_list(factor.info.columns, quote=False)
            cause = f": {', or '.join(factor.info.lookups)}" if factor.info.lookups else ""
            raise DataError(f"{factor.name} is infinite or undefined at these values of {inputs}{cause}.")
        return column

    def add_expression_columns(self, frame: Frame) -> Frame:
        """Return a frame of source columns with a column added for each expression."""
        columns = {text: self.evaluate_column(factor, frame) for text, factor in self.expressions.items()}
        return frame.replace_columns(columns)

    def make_variable_columns(self, name: str, values: Sequence[object]) -> dict[str, Column]:
        """Return the columns in which the variable `name` takes each of `values` in turn."""
        variable = self.variables[name]
        if not variable.expressions:
            return {name: convert_values(self.design, name, values)}
        if not variable.level_values:
            return {variable.expressions[0]: convert_column(read_column(values, name), FLOAT64_TYPE, name)}
        for value in values:
            validate_choice(f"level of {name}", value, variable.levels)
        rows = [variable.level_values[variable.levels.index(value)] for value in values]
        columns = zip(variable.expressions, zip(*rows, strict=True), strict=True)
        return {text: read_column(column_values, text) for text, column_values in columns}

    def make_setting_columns(self, name: str, values: Sequence[object]) -> dict[str, Column]:
        """Return the columns for a user's values of `name`: levels of a variable, or else source values."""
        validate_choice("variable", name, self.setting_names)
        is_source = name in self.source_design.variables or name in self.offset_columns
        levels = self.variables[name].levels if name in self.variables else ()
        # An expression over all rows, such as age.fillna(age.median()), cannot be computed from new values.
        is_data_dependent = name in self.variables and not all(
            self.expressions[text].is_rowwise for text in self.variables[name].expressions
        )
        if not is_source or is_data_dependent or all(value in levels for value in values):
            return self.make_variable_columns(name, values)
        return {name: convert_values(self.design, name, values)}

    def get_dependent_expressions(self, columns: Collection[str]) -> dict[str, Factor]:
        """Return the expressions, other than `columns`, that read any of `columns`."""
        return {
            text: factor
            for text, factor in self.expressions.items()
            if text not in columns and any(column in columns for column in factor.info.columns)
        }

    def propagate_columns(self, frame: Frame, columns: Mapping[str, Column]) -> dict[str, Column]:
        """Return `columns` with the new values of the expressions that read them, where `frame` suffices."""
        frame, dependents = frame.replace_columns(columns), self.get_dependent_expressions(columns)
        require_rowwise(dependents.values(), "changing its inputs")
        return dict(columns) | {
            text: self._require_defined(factor, self.evaluate_column(factor, frame))
            for text, factor in dependents.items()
            if set(factor.info.columns) <= set(frame.names)
        }

    def assign_levels(self, name: str, frame: Frame) -> Array:
        """Return the index of each row's level of a variable, `(row_count,)`. `frame` has its columns."""
        variable = self.variables[name]
        level_values = variable.level_values or [(level,) for level in variable.levels]
        columns = [frame.get_column(column).to_levels() for column in self.get_columns(name)]
        if len(columns) == 1:
            return columns[0].map_levels({value: index for index, (value,) in enumerate(level_values)})
        codes = np.zeros(len(frame), dtype=int)
        for index, values in enumerate(level_values):
            pairs = zip(columns, values, strict=True)
            codes[np.all([column.map_levels({value: 1}, 0) for column, value in pairs], axis=0)] = index
        return codes


def repeat_columns(columns: Mapping[str, Column], row_indices: Array) -> dict[str, Column]:
    return {name: column.take_rows(row_indices) for name, column in columns.items()}
