"""The random terms of a mixed model, and the layout of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from logitstat.errors import FormulaError
from logitstat.formula.contrasts import Term

MAX_RANDOM_COLUMNS = 30  # if all are correlated, their covariance has 465 parameters


@dataclass(frozen=True)
class Grouping:
    """The levels that share random effects: the combinations of the factors in the design's `roles`."""

    name: str
    roles: tuple[str, ...]


@dataclass(frozen=True)
class RandomTermSpec:
    """`terms` is as in `ModelSpec`. `text` is the term in formula syntax."""

    grouping: Grouping
    terms: tuple[tuple[str, ...], ...]
    is_correlated: bool
    text: str


@dataclass(frozen=True)
class RandomTerm:
    """The column indices of `terms` start at 0, and `names` has the name of each column."""

    grouping: Grouping
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    is_correlated: bool


class RandomLayout:
    """The columns of all random terms, in order.

    Attributes
    ----------
    column_groupings
        The index in `groupings` of each column.
    blocks
        The sets of columns whose effects are correlated.
    """

    def __init__(self, terms: Sequence[RandomTerm]) -> None:
        self.groupings = list(dict.fromkeys(term.grouping for term in terms))
        self.names = [name for term in terms for name in term.names]
        self.column_groupings = [self.groupings.index(term.grouping) for term in terms for _ in term.names]
        self.factor_names = list(
            dict.fromkeys(name for random in terms for term in random.terms for name in term.factors)
        )
        sizes = [
            size
            for term in terms
            for size in ([len(term.names)] if term.is_correlated else [1] * len(term.names))
        ]
        self.blocks = [range(stop - size, stop) for size, stop in zip(sizes, accumulate(sizes), strict=True)]

    def get_columns(self, grouping_index: int) -> list[int]:
        return [column for column, index in enumerate(self.column_groupings) if index == grouping_index]

    def get_group_name(self, column: int) -> str:
        return self.groupings[self.column_groupings[column]].name

    def describe_column(self, column: int) -> str:
        name = self.names[column]
        effect = "intercept" if name == "Intercept" else f"slope of {name}"
        return f"the random {effect} by {self.get_group_name(column)}"

    def validate_columns(self) -> None:
        if len(self.names) > MAX_RANDOM_COLUMNS:
            raise FormulaError(
                f"The random terms have {len(self.names):,} columns, above the limit of "
                f"{MAX_RANDOM_COLUMNS}. The grouping column belongs after the bar; for a factor f within "
                "groups g, write (1 | g/f)."
            )
        keys = list(zip(self.column_groupings, self.names, strict=True))
        for column, key in enumerate(keys):
            if key in keys[:column]:
                raise FormulaError(
                    f"The formula has {self.describe_column(column)} twice. Each random term includes an "
                    "intercept unless it starts with 0, as in (0 + x | g)."
                )
