"""The effect of one variable within subgroups, from a model with their interaction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitstat.errors import DataError
from logitstat.formula.expressions import Factor
from logitstat.frames.columns import Column, build_coded_column
from logitstat.inference.adjusted_effects import count_classes
from logitstat.inference.contrast_estimates import estimate_contrast, estimate_contrast_interval
from logitstat.inference.contrasts import (
    Contrast,
    VariableContrasts,
    build_variable_contrasts,
)
from logitstat.inference.counterfactual import average_over_rows
from logitstat.inference.effect_measures import Measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import compute_zero_test
from logitstat.inference.quantity import Quantity
from logitstat.inference.row_groups import RowGroups
from logitstat.inference.standardization import estimate_standardized_effect
from logitstat.inference.term_tests import TermTest, run_term_test
from logitstat.inference.variable_design import VariableDesign
from logitstat.inference.variables import assign_row_levels
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.typing import Array, IntervalMethod, StepSizes
from logitstat.utils.validation import validate_choice

TASK = "estimate_subgroups()"
SUBGROUP_NAME = "subgroup="  # the suffix prevents a collision with a user's column


class SubgroupEffect(NamedTuple):
    """One contrast within one subgroup.

    Attributes
    ----------
    statistics : (5, equation_count)
        The estimate, its standard error, the p-value and the limits, on the reporting scale.
    counts : (arm_count, class_count)
        The compared level and then the reference level, or one row for a numeric variable.
    """

    statistics: Array
    counts: Array


class SubgroupAnalysis(NamedTuple):
    """`effects` is indexed by contrast and then by subgroup, and `tests` by contrast."""

    groups: RowGroups
    effects: Sequence[Sequence[SubgroupEffect]]
    tests: Sequence[TermTest]


@dataclass(frozen=True)
class SubgroupEstimator:
    """`fitted` has no interaction with `variable`. `removed_names` interacted with it in the user's model."""

    fitted: FittedModel
    variable: VariableContrasts
    removed_names: Sequence[str]
    measure: Measure
    alpha: float
    method: IntervalMethod

    @property
    def tests_equality(self) -> bool:
        """Whether the test compares standardized effects, which requires their joint covariance."""
        estimate = self.fitted.estimate
        return self.measure.is_standardized and not (estimate.has_sampling_weights or estimate.pooling)

    def estimate_overall(self) -> list[SubgroupEffect]:
        is_selected = np.ones(len(self.fitted.require_representative_dataset(TASK).frame), dtype=bool)
        return [self._estimate_effect(self.fitted, item, is_selected)[0] for item in self.variable.contrasts]

    def estimate_groups(self, groups: RowGroups) -> SubgroupAnalysis:
        """Rows whose subgroup is missing are excluded from the refit."""
        if self.fitted.estimate.pooling and (
            groups.name not in self.removed_names or groups.column.missing is not None
        ):
            raise DataError(
                f"With imputed data, {groups.name} must be a complete variable, and the formulas of both "
                f"impute_missing and the model must contain {self.variable.name} * {groups.name}. Otherwise "
                "the imputations would bias the interaction toward 0."
            )
        fitted, level_count = self._fit_interaction(groups.column), len(groups.column.levels)
        codes = groups.column.values[groups.column.values >= 0]
        variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
        effects, tests = [], []
        for contrast in self.variable.contrasts:
            pairs = [
                self._estimate_effect(
                    fitted,
                    replace(contrast, variable_design=variable_design, where={SUBGROUP_NAME: code}),
                    codes == code,
                )
                for code in range(level_count)
            ]
            effects.append([effect for effect, _ in pairs])
            if self.tests_equality:
                tests.append(_test_equality(fitted, [quantity for _, quantity in pairs]))
        if not tests:
            terms = [term for term in variable_design.get_terms([SUBGROUP_NAME]) if len(term.factors) > 1]
            tests = [run_term_test(fitted, self.method, terms)] * len(effects)
        return SubgroupAnalysis(groups, effects, tests)

    def _fit_interaction(self, groups: Column) -> FittedModel:
        spec = self.fitted.require_representative_dataset(TASK).spec
        factor = Factor(SUBGROUP_NAME, f"Q({SUBGROUP_NAME!r})", SUBGROUP_NAME, True)
        products = [(*term.factors, SUBGROUP_NAME) for term in self.variable.terms]
        spec = replace(
            spec,
            factors=spec.factors | {SUBGROUP_NAME: factor},
            terms=(*spec.terms, (SUBGROUP_NAME,), *products),
        )
        column = build_coded_column(groups.values, list(range(len(groups.levels))), "category")

        def add_subgroups(dataset: MemoryDataset) -> MemoryDataset:
            dataset = replace(dataset, frame=dataset.frame.replace_columns({SUBGROUP_NAME: column}))
            if groups.missing is None:
                return dataset.rebuild_design(spec)
            return dataset.restrict_rows(spec, np.flatnonzero(~groups.missing))

        return self.fitted.refit_dataset(TASK, add_subgroups)

    def _estimate_effect(
        self, fitted: FittedModel, contrast: Contrast, is_selected: Array
    ) -> tuple[SubgroupEffect, Quantity]:
        scale = self.measure.scale
        if self.measure.is_standardized:
            rows, overall = np.flatnonzero(is_selected), replace(contrast, where={})
            risk_scale = self.measure.average_scale
            quantity = average_over_rows(
                fitted,
                TASK,
                lambda data: estimate_standardized_effect(data.take_rows(rows), overall, risk_scale).effect,
            )
            statistics = quantity.to_frame(self.alpha).to_numpy().T
        else:
            row = contrast.compute_row(fitted.estimate.design)
            quantity = estimate_contrast(fitted.estimate, row)
            (_, *limits), p_values, _ = estimate_contrast_interval(fitted, row, self.alpha, self.method)
            values = quantity.to_frame(self.alpha).to_numpy().T[:2]
            statistics = np.vstack([values, p_values, scale.back_transform(np.array(limits))])
        counts = fitted.compute_quantity(lambda model: self._count_arms(model, contrast, is_selected))
        return SubgroupEffect(statistics, counts), quantity

    def _count_arms(self, fitted: FittedModel, contrast: Contrast, is_selected: Array) -> Array:
        estimate, dataset = fitted.estimate, fitted.require_dataset(TASK)
        class_counts = dataset.source.map_rows(lambda block: count_classes(estimate, block))
        if not contrast.is_between_levels:
            return (class_counts @ is_selected)[None]
        labels, codes = assign_row_levels(
            estimate.design, dataset.frame, self.variable.terms, fitted.variables[contrast.name]
        )
        indices = [labels.index(label) for label in contrast.labels]
        return np.array([class_counts @ (is_selected & (codes == index)) for index in indices])


def remove_interactions(
    fitted: FittedModel, name: str, per: StepSizes
) -> tuple[FittedModel, VariableContrasts, Sequence[str]]:
    """Return the fit without the interactions of `name`, its contrasts, and the variables that interacted."""
    validate_choice("variable", name, fitted.variables)
    variable_design = VariableDesign(fitted.estimate.design, fitted.variables)
    if removed_names := variable_design.get_interacting_variables(name):
        spec = fitted.require_representative_dataset(TASK).spec
        factor_names = {factor.name for factor in variable_design.get_factors(name)}
        terms: dict[frozenset[str], tuple[str, ...]] = {}
        for term in spec.terms:
            parts = [
                tuple(factor for factor in term if (factor in factor_names) == side) for side in (True, False)
            ]
            for part in parts if all(parts) else [term]:
                terms.setdefault(frozenset(part), part)
        fitted = fitted.refit_spec(TASK, replace(spec, terms=tuple(terms.values())))
    variables = {item.name: item for item in build_variable_contrasts(fitted.estimate, fitted.variables, per)}
    variable = variables.get(name)
    if variable is not None and variable.is_aliased:
        raise DataError(f"{name} is aliased (constant, or collinear with other columns). Remove one.")
    if (
        variable is None
        or variable.interacting_variables
        or {item.kind for item in variable.contrasts} <= {"term"}
    ):
        raise DataError(
            f"{name} enters the model through an expression that cannot be set in each subgroup. "
            "Compute that expression as a column, and refit."
        )
    return fitted, variable, removed_names


def _test_equality(fitted: FittedModel, quantities: Sequence[Quantity]) -> TermTest:
    values = np.concatenate([quantity.value for quantity in quantities])
    factor = np.hstack([quantity.covariance_factor for quantity in quantities])
    with np.errstate(invalid="ignore"):  # infinite estimates give NaN, and the test then has a reason
        test = compute_zero_test(fitted.estimate, np.diff(values), np.diff(factor))
    return TermTest(test.pvalue, "wald", test.reason)
