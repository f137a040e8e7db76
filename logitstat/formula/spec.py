"""ModelSpec: the model that the user requested, with every name bound and nothing learned from the rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from logitstat.errors import DataError, FormulaError
from logitstat.formula.binding import Binder
from logitstat.formula.expressions import Factor
from logitstat.formula.outcome import OutcomeKind
from logitstat.formula.parser import (
    ParsedFormula,
    ParsedRandomTerm,
    make_column_atom,
    parse_expression,
    parse_formula,
)
from logitstat.formula.random_terms import Grouping, RandomTermSpec
from logitstat.frames.checks import describe_missing_column
from logitstat.frames.columns import Column, read_column
from logitstat.frames.frame import align_values
from logitstat.utils.validation import validate_choice


@dataclass(frozen=True)
class ModelOptions:
    """A model's keyword arguments.

    `outcome_choice` is event=, base= or order=. `roles` holds the columns that keywords give, such as the
    weights. A model with an implicit intercept codes its factors as if it had an intercept.
    `reserved_columns` are other columns that keywords name, which are never implicit predictors.
    """

    outcome_kind: OutcomeKind
    outcome_choice: Any = None
    roles: dict[str, Any] = field(default_factory=dict)
    reference: dict[str, Any] = field(default_factory=dict)
    missing: str = "drop"
    has_implicit_intercept: bool = False
    reserved_columns: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ModelSpec:
    """A term is a tuple of factor names, empty for the intercept. The array form has an empty `formula`."""

    formula: str
    options: ModelOptions
    roles: dict[str, Factor]
    factors: dict[str, Factor]
    terms: tuple[tuple[str, ...], ...]
    functions: dict[str, Any]
    contrasts: dict[str, tuple[Any, Any]]
    dot_columns: frozenset[str]
    variable_labels: dict[str, str] = field(default_factory=dict)
    random_terms: tuple[RandomTermSpec, ...] = ()
    fitted_factors: frozenset[Factor] = frozenset()  # these already hold the state of their transforms

    @property
    def columns(self) -> list[str]:
        factors = (*self.roles.values(), *self.factors.values())
        return list(dict.fromkeys(name for factor in factors for name in factor.info.columns))

    @cached_property
    def has_intercept(self) -> bool:
        return () in self.terms

    @property
    def plain_columns(self) -> list[str]:
        """The columns that are terms by themselves."""
        main_effects = (self.factors[term[0]] for term in self.terms if len(term) == 1)
        return [
            factor.info.columns[0]
            for factor in main_effects
            if factor.info.is_bare_column and not factor.is_declared_categorical
        ]

    def get_role_column(self, role: str) -> str | None:
        """Return the column of a role that is not an expression, or None if the model lacks the role."""
        return self.roles[role].info.columns[0] if role in self.roles else None

    def select_terms(self, terms: Collection[tuple[str, ...]]) -> ModelSpec:
        """Return the same model with only these terms, its intercept and its random terms."""
        selected = tuple(term for term in self.terms if not term or term in terms)
        slopes = (term for random_term in self.random_terms for term in random_term.terms)
        factor_names = {name for term in (*selected, *slopes) for name in term}
        factors = {name: factor for name, factor in self.factors.items() if name in factor_names}
        texts = [":".join(factors[name].text for name in term) for term in selected if term]
        right_side = " + ".join(texts or ["1"] if () in selected else ["0", *texts])
        right_side += "".join(f" + {random_term.text}" for random_term in self.random_terms)
        formula = self.formula and f"{self.roles['outcome'].text} ~ {right_side}"
        used_names = {*factors, *(name for factor in factors.values() for name in factor.info.columns)}
        reference = {name: level for name, level in self.options.reference.items() if name in used_names}
        options = replace(self.options, reference=reference)
        return replace(self, formula=formula, terms=selected, factors=factors, options=options)


def build_spec(
    formula: Any,
    names: tuple[str, ...],
    index: pd.Index | None,
    options: ModelOptions,
    variables: Mapping[str, Any],
) -> tuple[ModelSpec, dict[str, Column]]:
    """Return the spec, and the columns from outside the frame. For the array form, `formula` is y."""
    validate_choice("missing=", options.missing, ["drop", "raise"])
    binder = Binder(names, index, variables)
    roles = {
        role: _bind_role(role, value, binder) for role, value in options.roles.items() if value is not None
    }
    role_columns = options.reserved_columns.union(*(factor.info.columns for factor in roles.values()))
    if isinstance(formula, str):
        parsed = parse_formula(formula, names, role_columns)
        outcome = binder.bind_atom(parsed.outcome)
    else:
        label = getattr(formula, "name", None) or next(iter(getattr(formula, "columns", "y")))
        outcome = replace(_bind_role("y", formula, binder), name=str(label))
        atoms = tuple((make_column_atom(name),) for name in names if name not in role_columns)
        parsed, formula = ParsedFormula(make_column_atom("y"), atoms, False), ""
    all_terms = (*parsed.terms, *(term for random_term in parsed.random_terms for term in random_term.terms))
    factors = {atom.name: binder.bind_atom(atom) for atom in dict.fromkeys(chain.from_iterable(all_terms))}
    random_terms = tuple(_bind_random_term(term, binder, roles) for term in parsed.random_terms)
    for atom in parsed.removed:
        binder.bind_atom(atom)  # otherwise a misspelled "- id" would leave id in the model
    if any(factor.code == outcome.code for factor in factors.values()):
        raise FormulaError(f"{outcome.name} is on both sides of the formula. Remove it from the right side.")
    has_intercept = parsed.has_intercept or (options.has_implicit_intercept and bool(formula))
    terms = ((),) * has_intercept + tuple(tuple([atom.name for atom in term]) for term in parsed.terms)
    if not terms:
        raise FormulaError("The model has no terms. For an intercept alone, write y ~ 1.")
    spec = ModelSpec(
        formula,
        replace(options, roles={}),
        {"outcome": outcome, **roles},
        factors,
        terms,
        binder.functions,
        binder.contrasts,
        parsed.dot_columns,
        random_terms=random_terms,
    )
    return spec, binder.vectors


def _bind_random_term(term: ParsedRandomTerm, binder: Binder, roles: dict[str, Factor]) -> RandomTermSpec:
    """Add the grouping's factors to `roles`, so that rows are filtered by them, and no level is recorded."""
    group_roles = {f"grouping {atom.name}": binder.bind_atom(atom) for atom in term.group}
    roles |= group_roles
    effects = [":".join(atom.text for atom in atoms) or "1" for atoms in term.terms]
    group_text, bar = ":".join(atom.text for atom in term.group), "|" if term.is_correlated else "||"
    return RandomTermSpec(
        Grouping(":".join(atom.name for atom in term.group), tuple(group_roles)),
        tuple(tuple(atom.name for atom in atoms) for atoms in term.terms),
        term.is_correlated,
        f"({' + '.join(effects if () in term.terms else ['0', *effects])} {bar} {group_text})",
    )


def _bind_role(role: str, argument: Any, binder: Binder) -> Factor:
    """Bind a keyword's column: a name, its values, or for an offset an expression or a number."""
    if isinstance(argument, str):
        if argument in binder.names:
            return binder.bind_atom(make_column_atom(argument))
        if role == "offset":
            return binder.bind_atom(parse_expression(argument, binder.names))
        raise DataError(f"{role}={argument!r}: {describe_missing_column(argument, binder.names)}")
    if binder.index is None:
        raise DataError(f"With a Dask frame, {role} must name a column. Add it with .assign() first.")
    if role == "offset" and isinstance(argument, int | float):
        argument = np.full(len(binder.index), float(argument))
    name = get_role_column_name(role)
    binder.vectors[name] = read_column(align_values(argument, binder.index, role), role).copy_numbers()
    return Factor(role, f"Q({name!r})", role)


def get_role_column_name(role: str) -> str:
    """Return the column name of the values that were passed in a keyword."""
    return f"{role}="


def is_role_column_name(name: str) -> bool:
    """Return whether the column holds values that were passed in a keyword."""
    return name.endswith("=")


def require_rowwise(factors: Iterable[Factor], task: str) -> None:
    """Raise DataError if a factor would have another meaning on other rows."""
    for factor in factors:
        if not factor.is_rowwise:
            raise DataError(
                f"{factor.name} depends on the other rows, so {task} would change its meaning. Use a "
                "stateful transform such as center(x), standardize(x) or bs(x, df=4), use pd.cut with fixed "
                "edges, or compute it as a column first."
            )
