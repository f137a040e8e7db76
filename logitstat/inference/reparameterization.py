"""Datasets in which some factors are replaced by numbers."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from logitstat.errors import DataError
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.spec import ModelSpec
from logitstat.frames.columns import read_column
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice


def get_variable_factors(design: Design, variable: str) -> list[Factor]:
    """Return the factors that use a column. The name of a factor, such as `C(rank)`, is also accepted."""
    if not isinstance(variable, str):
        raise DataError(f"variable must be the name of one column or factor, not {variable!r}.")
    if variable not in design.variables and any(variable in term.factors for term in design.predictors):
        return [design.factors[variable]]
    validate_choice("variable", variable, design.variables)
    return design.variables[variable]


def replace_factors(
    dataset: MemoryDataset, values: Mapping[str, Array], template: str = "{}"
) -> MemoryDataset:
    """Return the dataset with numbers, `(row_count,)`, in place of the factors that `values` names.

    `template` is the code of a transform to apply to the numbers, such as `"poly({}, 2)"`.
    """
    spec, design = _detach_random_slopes(dataset.spec, values), dataset.design
    column_names = {name: f"values of {name}=" for name in values}
    frame = dataset.frame.replace_columns(
        {column_names[name]: read_column(numbers, name) for name, numbers in values.items()}
    )
    evaluated = {name: column for name, column in frame.evaluated.items() if name not in values}
    factors = {
        name: Factor(name, template.format(f"Q({column_names[name]!r})"), spec.factors[name].text)
        for name in values
    }
    # Without an intercept, a factor's indicator columns span the constant, and its numbers would not.
    spans_constant = any(
        term.factors == (name,) and design.is_categorical(term) for term in design.terms for name in values
    )
    spec = replace(
        spec,
        factors=spec.factors | factors,
        terms=((), *spec.terms)
        if spans_constant and design.intercept_index is None and () not in spec.terms
        else spec.terms,
        contrasts={name: contrast for name, contrast in spec.contrasts.items() if name not in values},
        options=replace(spec.options, reference={}),  # a numeric factor has none, and no test depends on one
    )
    return replace(dataset, frame=replace(frame, evaluated=evaluated)).rebuild_design(spec)


def _detach_random_slopes(spec: ModelSpec, names: Collection[str]) -> ModelSpec:
    """Give the random terms their own copies of the factors `names`, so that only the fixed part changes."""
    used_names = {name for random_term in spec.random_terms for term in random_term.terms for name in term}
    copies = {name: f"random {name}" for name in names if name in used_names}
    random_terms = tuple(
        replace(
            random_term,
            terms=tuple(tuple(copies.get(name, name) for name in term) for term in random_term.terms),
        )
        for random_term in spec.random_terms
    )
    return replace(
        spec,
        factors=spec.factors
        | {copy: replace(spec.factors[name], name=copy) for name, copy in copies.items()},
        contrasts=spec.contrasts
        | {copies[name]: spec.contrasts[name] for name in copies if name in spec.contrasts},
        random_terms=random_terms,
    )
