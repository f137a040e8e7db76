"""The user's functions and constants that a classifier's formula refers to.

scikit-learn fits clones, often in other processes, where the user's variables are not in scope. They are
therefore captured with the classifier, and pickled with it, so no other variable may be captured.
"""

import importlib
import re
from collections import ChainMap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from logitstat.formula.binding import resolve_lazy_import
from logitstat.utils.call_stack import get_calling_frame

_FORWARDING_PACKAGES = ("sklearn", "joblib")  # their frames lie between the user's code and the classifier
_TOKEN_PATTERN = re.compile(
    r"""
    '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" | `[^`]*`     # a string or a quoted column
    | \.\s*\w+ | \d\w* | \w+\s*=(?!=)                   # an attribute, a number or a keyword
    | (?P<name>\w+)
    | (?P<callee_end>(?<=[\w)\]])\s*[(\[] | \{) | (?P<group_start>[(\[]) | (?P<end>[)\]}])
    """,
    re.VERBOSE,
)


@dataclass
class FormulaScope:
    """Captured variables, by name. A classifier and its clones share one scope."""

    variables: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def capture_variables(cls, formula: object) -> FormulaScope:
        """Capture the variables of `formula` from the nearest frame of the user's code."""
        if not isinstance(formula, str):
            return cls()
        frame = get_calling_frame(_FORWARDING_PACKAGES)[0]
        namespace = ChainMap(frame.f_locals, frame.f_globals)
        variables = {
            name: resolve_lazy_import(namespace[name]) for name in _find_names(formula) if name in namespace
        }
        return cls({name: value for name, value in variables.items() if not _is_named_column(name, value)})

    def discard_columns(self, column_names: Collection[str]) -> None:
        """Discard the variables that a column hides. A function can have the name of a column."""
        self.variables = {
            name: value
            for name, value in self.variables.items()
            if name not in column_names or callable(value) or isinstance(value, ModuleType)
        }

    def exclude_row_data(self, row_count: int) -> FormulaScope:
        """Return a copy without frames, or other variables that have a value for each training row."""
        return FormulaScope(
            {name: value for name, value in self.variables.items() if not _is_row_data(value, row_count)}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Modules cannot be pickled, so they are stored by name.
        module_names = {
            name: value.__name__ for name, value in self.variables.items() if isinstance(value, ModuleType)
        }
        other_variables = {name: value for name, value in self.variables.items() if name not in module_names}
        return _restore_scope, (other_variables, module_names)


def _restore_scope(variables: dict[str, Any], module_names: dict[str, str]) -> FormulaScope:
    return FormulaScope(
        variables | {name: importlib.import_module(module) for name, module in module_names.items()}
    )


def _find_names(formula: str) -> Iterator[str]:
    """Yield the names that can be variables. A name that is a whole factor is always a column."""
    is_expression_stack: list[bool] = []  # for each open bracket: whether it starts Python code
    for token in _TOKEN_PATTERN.finditer(formula):
        if token.lastgroup == "name":
            if any(is_expression_stack) or formula[token.end() :].lstrip()[:1] in ("(", "[", "."):
                yield token["name"]
        elif token.lastgroup == "end":
            del is_expression_stack[-1:]
        elif token.lastgroup is not None:
            is_expression_stack.append(token.lastgroup == "callee_end")


def _is_named_column(name: str, value: object) -> bool:
    """Whether `value` results from an assignment such as `age = frame["age"]`."""
    return isinstance(value, pd.Series) and value.name == name


def _is_row_data(value: Any, row_count: int) -> bool:
    return hasattr(value, "columns") or (
        is_list_like(value) and hasattr(value, "__len__") and len(value) == row_count
    )
