"""The saved description of one variable, from which effects, sentences, tables and plots are built."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class VariableSummary:
    """A source column, or the value of an expression, with its levels or its spread.

    A variable with neither `levels` nor `quartiles`, such as a matrix, cannot be assigned a value.

    Attributes
    ----------
    levels, labels
        The values to compare, with the reference first, and the text of each.
    sd, quartiles
        The spread of a numeric variable. The quartiles are rounded.
    expressions
        The text of each expression whose value is the variable. Empty for a source column.
    level_values
        For each level, the value of each of `expressions`.
    has_condition_labels
        Whether each label is a complete condition, such as "age > 65".
    is_step
        Whether the variable is a numeric step function of its columns, and so has no derivative.
    """

    levels: tuple[Any, ...] = ()
    labels: tuple[str, ...] = ()
    sd: float = np.nan
    quartiles: tuple[float, ...] = ()
    expressions: tuple[str, ...] = ()
    level_values: tuple[tuple[Any, ...], ...] = ()
    has_condition_labels: bool = False
    is_step: bool = False

    @property
    def is_assignable(self) -> bool:
        return bool(self.levels or self.quartiles)

    def format_conditions(self, name: str) -> list[str]:
        """Return each level as a condition on the variable `name`: "sex = female" or "age > 65"."""
        return [
            label if self.has_condition_labels or label != str(level) else f"{name} = {label}"
            for level, label in zip(self.levels, self.labels, strict=True)
        ]
