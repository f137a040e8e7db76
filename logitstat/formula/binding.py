"""Resolve each name in an expression once, so that later changes to the caller's variables have no effect.

A bound expression contains only columns as Q('name'), literals, the names in `functions`, and other objects
of the caller as F('name').
"""

import ast
import builtins
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import LazyImportType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy

from logitstat.errors import FormulaError, LogitstatError
from logitstat.formula.analysis import get_bare_column_name
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import (
    FUNCTIONS,
    LIBRARY_ATTRIBUTES,
    NAMESPACE,
    get_callee_name,
    get_reference_name,
    has_columns,
    parse_code,
)
from logitstat.formula.literals import format_literal
from logitstat.formula.parser import Atom
from logitstat.formula.transforms import TRANSFORMS
from logitstat.frames.adapters import wrap_series
from logitstat.frames.checks import describe_missing_column
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import align_values
from logitstat.utils.validation import find_closest_match

_CONTRASTS = frozendict(
    {name: getattr(patsy, name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")}
)
_ARRAY_TYPES = (list, np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_NON_ARRAY_TYPES = (int, float, str, tuple, dict, set, range, np.generic, ModuleType)
_CATEGORICAL_PARAMETERS = ("data", "contrast", "levels")
_LIBRARY_NAMES = frozendict(
    {id(value): name for name, value in sorted(LIBRARY_ATTRIBUTES.items(), reverse=True)}
)

# These modules have functions with the names in FUNCTIONS, which keep no state or accept only scalars.
_SUPERSEDED_MODULES = ("patsy", "math", "builtins")

# The number of leading positional arguments that can be columns. Later ones, such as bin edges, are
# constants even if they happen to have one element for each row.
_COLUMN_ARGUMENT_COUNTS = frozendict(
    dict.fromkeys(("isin", "map", "replace"), 0)
    | dict.fromkeys(("cut", "digitize", "interp"), 1)
    | {name: 1 for name, transform in TRANSFORMS.items() if not transform.is_variadic}
)
_R_FUNCTION_ADVICE = frozendict(
    dict.fromkeys(("factor", "as_factor"), "For a categorical variable, write C(x)."),
    s="For a spline, write ns(x, df=4) or rcs(x, 4).",
    relevel="To choose a reference level, pass reference={'column': 'level'}.",
    offset="Pass it as offset='...'.",
    cbind="Put the event count on the left side, and pass the totals as trials=.",
    strata="Pass matched sets to ConditionalLogit as groups=.",
    ifelse="Write np.where(condition, a, b).",
    cut="Write pd.cut(x, [...]).",
    c="Write C(x) for a categorical variable, or [1, 2] for a list.",
)


def resolve_lazy_import(value: object) -> object:
    """Return the imported object if `value` is a `lazy import` proxy, and otherwise `value`.

    Python resolves a proxy when code loads its name, but not when it is read from `globals()`, `f_globals`
    or a copy of either.
    """
    return value.resolve() if isinstance(value, LazyImportType) else value


@dataclass
class Binder:
    """Binds atoms, and collects the vectors, objects and contrasts that they take from `variables`.

    `names` are the data's column names. `index` is None if the rows are not in memory.
    """

    names: tuple[str, ...]
    index: pd.Index | None
    variables: Mapping[str, object]
    vectors: dict[str, Column] = field(default_factory=dict)
    functions: dict[str, Any] = field(default_factory=dict)
    contrasts: dict[str, tuple[Any, list[Any] | None]] = field(default_factory=dict)

    def bind_atom(self, atom: Atom) -> Factor:
        if (column_name := get_bare_column_name(atom.code)) is not None:
            self._validate_column(column_name)
            return Factor(atom.name, atom.code, atom.text)
        try:
            node = parse_code(atom.code)
            is_categorical = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "C"
            if isinstance(node, ast.Call) and is_categorical:
                node = self._unwrap_categorical(atom.name, node)
            bound_node = self._bind_node(node, frozenset(_find_local_names(node)), can_be_column=True)
            if not has_columns(bound_node):
                raise FormulaError(self._describe_constant_factor(atom))
            return Factor(atom.name, ast.unparse(bound_node), atom.text, is_categorical)
        except LogitstatError:
            raise
        except Exception as error:  # the expression is user code, which can raise anything
            raise FormulaError(f"{atom.text} cannot be evaluated: {type(error).__name__}: {error}") from error

    def _validate_column(self, name: str) -> None:
        if name not in self.names:
            raise FormulaError(describe_missing_column(name, self.names))

    def _describe_constant_factor(self, atom: Atom) -> str:
        if atom.code.isidentifier():
            return describe_missing_column(atom.code, self.names)
        return (
            f"{atom.text} does not have a value for each row. Write a column name without quotes, "
            "or between backticks."
        )

    def _unwrap_categorical(self, name: str, call: ast.Call) -> ast.expr:
        """Record the contrast and the levels of C(data, contrast, levels), and return `data`."""
        arguments = dict(zip(_CATEGORICAL_PARAMETERS, call.args, strict=False))
        arguments |= {str(keyword.arg): keyword.value for keyword in call.keywords}
        has_extra_arguments = len(arguments) < len(call.args) or arguments.keys() - _CATEGORICAL_PARAMETERS
        if "data" not in arguments or has_extra_arguments:
            raise FormulaError(f"{name}: C takes a column, a contrast such as Treatment('b'), and levels=.")
        contrast, levels = (
            self._evaluate_node(arguments[key]) if key in arguments else None
            for key in ("contrast", "levels")
        )
        if type(contrast).__module__.startswith("patsy"):  # patsy's objects cannot be copied or pickled
            contrast_type: Any = type(contrast)
            contrast = partial(contrast_type, **vars(contrast))
        self.contrasts[name] = (copy.deepcopy(contrast), None if levels is None else list(levels))
        return arguments["data"]

    def _bind_node(self, node: ast.AST, local_names: frozenset[str], can_be_column: bool) -> ast.AST:
        """Replace each maximal subexpression that uses no column with a reference to its value."""
        if (column_name := get_reference_name(node, "Q")) is not None:
            self._validate_column(column_name)
            return node
        if isinstance(node, ast.expr) and self._is_constant(node, local_names, can_be_column):
            return self._capture_value(node, can_be_column)
        for field_name, child in ast.iter_fields(node):
            if field_name == "func" and isinstance(child, ast.Name) and child.id not in local_names:
                setattr(node, field_name, self._bind_function(child))
            elif isinstance(child, ast.AST):
                is_data = can_be_column and not isinstance(node, ast.keyword)
                setattr(node, field_name, self._bind_node(child, local_names, is_data))
            elif isinstance(child, list):
                column_count = _COLUMN_ARGUMENT_COUNTS.get(get_callee_name(node), len(child))
                for index, item in enumerate(child):
                    if isinstance(item, ast.AST):
                        is_data = can_be_column and index < column_count
                        child[index] = self._bind_node(item, local_names, is_data)
        return node

    def _is_constant(self, node: ast.expr, local_names: frozenset[str], can_be_column: bool) -> bool:
        names = {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}
        if isinstance(node, ast.Slice | ast.Starred | ast.Lambda) or names & local_names or has_columns(node):
            return False
        if not can_be_column or isinstance(node, ast.Name):
            return True
        # In np.log(vector), the vector becomes the column, so that new data can supply it.
        uses_vector = any(self._is_vector(self._get_variable(name)) for name in names)
        return not uses_vector and get_callee_name(node) not in FUNCTIONS

    def _get_variable(self, name: str) -> object:
        return resolve_lazy_import(self.variables.get(name))

    def _is_vector(self, value: Any) -> bool:
        """Return whether `value` has one element, or one matrix row, for each row of the data."""
        if value is None or callable(value) or isinstance(value, _NON_ARRAY_TYPES):
            return False  # without importing narwhals
        is_array = isinstance(value, _ARRAY_TYPES) or wrap_series(value) is not None
        return (
            is_array and self.index is not None and np.ndim(value) in (1, 2) and len(value) == len(self.index)
        )

    def _bind_function(self, node: ast.Name) -> ast.expr:
        name, variable = node.id, self._get_variable(node.id)
        module = str(getattr(variable, "__module__", "")).partition(".")[0]
        if name in FUNCTIONS and (name == "I" or not callable(variable) or module in _SUPERSEDED_MODULES):
            return node
        if name == "C":
            raise FormulaError("C(...) must be a whole factor, not part of an expression.")
        if not callable(variable) and name not in _CONTRASTS and not hasattr(builtins, name):
            match = find_closest_match(name, [*FUNCTIONS, "C"])
            advice = f"Did you mean {match}?" if match else "Define or import it first."
            raise FormulaError(
                f"The formula calls {name}(...), which is not a defined function. "
                f"{_R_FUNCTION_ADVICE.get(name, advice)}"
            )
        return self._capture_value(node, can_be_column=False)

    def _evaluate_node(self, node: ast.expr) -> Any:
        namespace = {**NAMESPACE, **_CONTRASTS, "__builtins__": builtins} | {
            child.id: self._get_variable(child.id)
            for child in ast.walk(node)
            if isinstance(child, ast.Name) and child.id in self.variables
        }
        code = ast.unparse(node)
        try:
            return eval(code, namespace)
        except NameError as error:
            # A dotted name can be a misspelled column, such as Loan.Term, or a column and an attribute.
            is_dotted_column = (
                isinstance(node, ast.Attribute) and find_closest_match(code, self.names) is not None
            )
            name = code if is_dotted_column else str(error.name)
            raise FormulaError(describe_missing_column(name, self.names)) from None

    def _capture_value(self, node: ast.expr, can_be_column: bool) -> ast.expr:
        """Evaluate `node`, and return a column reference, a literal or an object reference for it."""
        text, value = ast.unparse(node), self._evaluate_node(node)
        if can_be_column and self.index is not None and self._is_vector(value):
            is_matrix = np.ndim(value) == 2
            values = np.array(value, dtype=float) if is_matrix else align_values(value, self.index, text)
            self.vectors[text] = read_column(values, text).copy_numbers()
            code = f"Q({text!r})"
        elif (literal := format_literal(value)) is not None:
            code = literal
        elif callable(value) and (id(value) in _LIBRARY_NAMES or FUNCTIONS.get(text) is value):
            code = _LIBRARY_NAMES.get(id(value), text)
        else:
            is_shared = callable(value) or isinstance(value, ModuleType)
            self.functions[text] = value if is_shared else copy.deepcopy(value)
            code = f"F({text!r})"
        return parse_code(code)


def _find_local_names(node: ast.expr) -> Iterator[str]:
    """Yield the lambda parameters and comprehension variables of an expression."""
    for child in ast.walk(node):
        match child:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                yield name
