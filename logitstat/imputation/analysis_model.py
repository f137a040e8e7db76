"""The analysis model that `formula=` gives: its outcome, and its terms as functions of the donors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from logitstat.dataset.new_data import encode_factor
from logitstat.errors import DataError
from logitstat.formula.contrasts import Term
from logitstat.formula.design import Design
from logitstat.formula.expressions import evaluate_factor
from logitstat.formula.spec import ModelSpec
from logitstat.frames.frame import Frame
from logitstat.imputation.variables import Variable, VariableSelection, build_variable
from logitstat.sources.imputed import validate_imputed_factors, validate_unsupervised
from logitstat.sources.memory import read_dataset
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class AnalysisModel:
    """`frame` has the formula's columns, which are incomplete. `design` is from one random completion."""

    design: Design
    frame: Frame

    @property
    def outcome_names(self) -> list[str]:
        """The columns that only the outcome reads."""
        names = self.design.roles["outcome"].info.columns
        return [name for name in names if name not in self.design.variables]

    def complete_frame(self, source_rows: Mapping[str, Array]) -> Frame:
        """Return the formula's columns, each at its own `source_rows`, and otherwise unchanged."""
        names = source_rows.keys() & self.frame.names
        return self.frame.replace_columns(
            {name: self.frame.get_column(name).take_rows(source_rows[name]) for name in names}
        )

    def evaluate_outcome(self, source_rows: Mapping[str, Array]) -> Variable:
        factor, frame = self.design.roles["outcome"], self.complete_frame(source_rows)
        return build_variable(factor.name, evaluate_factor(factor, frame, self.design.functions))

    def evaluate_candidates(
        self, name: str, rows: Array, donors: Array, source_rows: Mapping[str, Array]
    ) -> Array:
        """Return the design columns that read `name`, at `rows`, with its values from `donors`."""
        terms, columns = self.design.get_variable_terms(name), {}
        for other in get_term_sources(self.design, terms):
            indices = donors if other == name else source_rows[other][rows] if other in source_rows else rows
            columns[other] = self.frame.get_column(other).take_rows(indices)
        evaluated = {key: column.take_rows(rows) for key, column in self.frame.evaluated.items()}
        frame = Frame(tuple(columns), pd.RangeIndex(len(rows)), None, columns, evaluated)
        return evaluate_terms(self.design, terms, frame)


def get_term_sources(design: Design, terms: Sequence[Term]) -> list[str]:
    """Return the source columns that `terms` read."""
    factors = (design.factors[name] for term in terms for name in term.factors)
    return list(dict.fromkeys(column for factor in factors for column in factor.info.columns))


def evaluate_terms(design: Design, terms: Sequence[Term], frame: Frame) -> Array:
    """Return the design columns of `terms`, `(column_count, row_count)`: NaN where they are undefined."""
    values, unknown_masks = {}, []
    for name in dict.fromkeys(name for term in terms for name in term.factors):
        factor = design.factors[name]
        values[name] = encode_factor(design, factor, evaluate_factor(factor, frame, design.functions), "nan")
        if design.codings[name].levels is not None:
            unknown_masks.append(values[name] < 0)
    matrix = design.build_term_block(terms, values, len(frame), expand=True)[1].dense[0]
    for mask in unknown_masks:
        matrix[:, mask] = np.nan
    return matrix


def separate_random_terms(spec: ModelSpec) -> tuple[ModelSpec, list[str]]:
    """Return the fixed part of `spec`, and the columns that group its random terms."""
    groupings = (factor for role, factor in spec.roles.items() if role != "outcome")
    fixed = replace(spec, roles={"outcome": spec.roles["outcome"]}, random_terms=()).select_terms(spec.terms)
    return replace(fixed, formula=spec.formula), [name for item in groupings for name in item.info.columns]


def build_analysis_model(
    spec: ModelSpec, frame: Frame, selection: VariableSelection, rng: np.random.Generator
) -> AnalysisModel:
    validate_unsupervised(spec)
    outcome, variables = spec.roles["outcome"], selection.variables
    incomplete_names = [name for name in spec.columns if frame.get_column(name).missing is not None]
    for name in incomplete_names:
        if name not in variables:
            raise DataError(
                f"formula= uses {name}, whose missing values cannot be imputed: "
                f"{selection.unused_reasons.get(name, 'it is not a column of the data')}. Convert it to "
                "numbers or to fewer levels, or drop the rows where it is missing."
            )
        if name in outcome.info.columns and any(name in item.info.columns for item in spec.factors.values()):
            raise DataError(
                f"{name} has missing values, and is on both sides of formula=. Compute {outcome.name} as a "
                "column first, or remove it from the outcome."
            )
    completed = frame.replace_columns(
        {
            name: variables[name].column.take_rows(draw_initial_rows(variables[name], rng))
            for name in incomplete_names
        }
    )
    has_classes = evaluate_factor(outcome, completed, spec.functions).kind != "number"
    options = replace(spec.options, outcome_kind="classes" if has_classes else "number")
    dataset = read_dataset(replace(spec, options=options), completed)
    validate_imputed_factors(
        [*dataset.design.factors.values(), *dataset.design.roles.values()], incomplete_names
    )
    columns = {name: frame.get_column(name) for name in incomplete_names}
    return AnalysisModel(dataset.design, dataset.frame.replace_columns(columns))


def draw_initial_rows(variable: Variable, rng: np.random.Generator) -> Array:
    """Return each row's own index, or for a missing row that of a random observed row."""
    source_rows = np.arange(len(variable.values))
    source_rows[variable.missing_rows] = rng.choice(variable.observed_rows, len(variable.missing_rows))
    return source_rows
