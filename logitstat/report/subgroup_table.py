"""The layout of a subgroup analysis: events by arm, the effect in each subgroup, and p for interaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.inference.contrasts import Contrast
from logitstat.inference.subgroups import SubgroupAnalysis, SubgroupEffect, SubgroupEstimator
from logitstat.inference.term_tests import TermTest
from logitstat.report.effect_cells import (
    FALLBACK_MARK,
    FALLBACK_NOTE,
    MISSING_CELL,
    UNWEIGHTED_COUNTS_NOTE,
    describe_abbreviations,
    describe_interval_method,
    describe_sample_size,
    explain_infinite_estimates,
    format_axis_label,
    format_contrast,
    format_count_heading,
    format_counts,
    format_effect,
    format_effect_heading,
    format_test,
    get_display_multiplier,
    get_event_counts,
)
from logitstat.report.forest import NO_INTERVAL, Forest
from logitstat.report.grid import Grid
from logitstat.report.heading import (
    describe_fit,
    format_class_caption,
    format_effect_subject,
)
from logitstat.report.labels import Labels, describe_bin_limits, get_level_label, get_name_label
from logitstat.report.table import Table
from logitstat.utils.formatting import format_count, format_words
from logitstat.utils.typing import Array

OVERALL = "Overall"
STATISTIC_NAMES = ("estimate", "std_error", "p_value", "ci_lower", "ci_upper")
INTERVAL_INDICES = [0, 3, 4]  # of the estimate and its limits in STATISTIC_NAMES


class _Section(NamedTuple):
    name: str
    effects: Sequence[tuple[str, SubgroupEffect]]
    test: TermTest | None = None


@dataclass(frozen=True)
class SubgroupLayout:
    """The table has one grid for each contrast and equation."""

    estimator: SubgroupEstimator
    overall: Sequence[SubgroupEffect]
    analyses: Sequence[SubgroupAnalysis]
    labels: Labels
    digits: int

    @property
    def estimate(self) -> Estimate:
        return self.estimator.fitted.estimate

    @property
    def name(self) -> str:
        return get_name_label(self.labels, self.estimator.variable.name)

    def build_table(self) -> Table:
        measure, contrasts = self.estimator.measure, self.estimator.variable.contrasts
        keys = list(product(range(len(contrasts)), range(self.estimate.family.equation_count)))
        grids, values = zip(*(self._build_grid(*key) for key in keys), strict=True)
        frame = pd.DataFrame([record for key in keys for record in self._build_records(*key)])
        frame.attrs["notes"] = notes = list(self._build_notes(frame["estimate"].to_numpy()))
        subject = self.name
        if len(contrasts) == 1:
            subject += f", {format_contrast(self.labels, contrasts[0])}"
        title = (
            f"{measure.scale.name.capitalize()}s for {format_effect_subject(self.estimate, self.labels)} "
            f"by subgroup: {subject}"
        )
        forest = Forest(
            grids,
            values,
            len(grids[0].header) - 2,
            f"{format_axis_label(self.estimate, measure, self.labels)}\n{subject}",
            measure.scale.is_ratio,
            [note for note in notes if note == FALLBACK_NOTE] + list(build_inference_notes(self.estimate)),
        )
        return Table(title, grids, frame, notes=notes, forest=forest)

    def _list_sections(self, contrast_index: int) -> Iterator[_Section]:
        yield _Section(OVERALL, [("", self.overall[contrast_index])])
        for (name, column), effects, tests in self.analyses:
            levels = [get_level_label(self.labels, name, level) for level in column.levels]
            pairs = list(zip(levels, effects[contrast_index], strict=True))
            yield _Section(get_name_label(self.labels, name), pairs, tests[contrast_index])

    def _build_header(self, contrast: Contrast) -> list[str]:
        counts = format_count_heading(self.estimate)
        arms = [counts]
        if contrast.is_between_levels:
            levels = [get_level_label(self.labels, contrast.name, level) for level in contrast.labels]
            if len(self.estimator.variable.contrasts) > 1:
                levels[0] = "Compared level"
            arms = [f"{level}: {counts.lower()}" for level in levels]
        heading = format_effect_heading(self.estimator.measure, self.estimator.alpha)
        return ["Subgroup", *arms, heading, "p for interaction"]

    def _build_grid(self, contrast_index: int, equation: int) -> tuple[Grid, Array]:
        measure, contrasts = self.estimator.measure, self.estimator.variable.contrasts
        header = self._build_header(contrasts[contrast_index])
        rows, values = [], []
        indented_rows: list[int] = []
        for name, effects, test in self._list_sections(contrast_index):
            if test is not None:
                rows.append([name, *[""] * (len(header) - 2), format_test(test, self.estimator.method)])
                values.append(np.array(NO_INTERVAL))
                indented_rows += range(len(rows), len(rows) + len(effects))
            for level, (statistics, counts) in effects:
                interval = statistics[INTERVAL_INDICES, equation]
                arms = [format_counts(*get_event_counts(self.estimate, arm, equation)) for arm in counts]
                rows.append([level or name, *arms, format_effect(measure, interval, self.digits), ""])
                values.append(get_display_multiplier(measure) * interval)
        captions = [format_contrast(self.labels, contrasts[contrast_index])] if len(contrasts) > 1 else []
        if classes := self.estimate.classes:
            captions.append(format_class_caption(self.estimate, classes[equation], self.labels))
        grid = Grid(header, rows, "l" + "r" * (len(header) - 1), "; ".join(captions), indented_rows)
        return grid, np.array(values)

    def _build_records(self, contrast_index: int, equation: int) -> Iterator[dict[str, object]]:
        contrast = format_contrast(self.labels, self.estimator.variable.contrasts[contrast_index])
        for name, effects, test in self._list_sections(contrast_index):
            for level, (statistics, counts) in effects:
                record: dict[str, object] = {"variable": name, "level": level, "contrast": contrast}
                if self.estimate.classes:
                    record["outcome"] = self.estimate.classes[equation]
                for prefix, arm in zip(["", "reference_"], counts, strict=False):
                    event_count, total_count = get_event_counts(self.estimate, arm, equation)
                    record |= {f"{prefix}events": event_count, f"{prefix}total": total_count}
                record.update(zip(STATISTIC_NAMES, statistics[:, equation], strict=True))
                yield record | {"p_interaction": np.nan if test is None else test.p_value}

    def _describe_model(self) -> Iterator[str]:
        estimator, estimate = self.estimator, self.estimate
        yield describe_abbreviations(estimator.measure)
        yield describe_sample_size(estimate)
        covariates = [
            get_name_label(self.labels, name)
            for name in estimator.fitted.variables
            if name != estimator.variable.name
        ]
        yield f"Estimates are {f'adjusted for {format_words(covariates)}' if covariates else 'unadjusted'}."
        yield f"Each subgroup variable is added to the model in turn, with its interaction with {self.name}."
        if estimator.removed_names:
            names = format_words([get_name_label(self.labels, name) for name in estimator.removed_names])
            yield f"The model's own interaction of {self.name} with {names} is removed first."
        if estimator.measure.is_standardized:
            hypothesis = "that they are equal" if estimator.tests_equality else "the model's interaction"
            yield f"Effects are standardized within each subgroup, and p tests {hypothesis}."
        elif len(self.overall) * estimate.family.equation_count > 1:
            yield "Each p-value tests all coefficients of the interaction."
        yield describe_interval_method(estimate, estimator.method)
        yield "The p-values are not adjusted for multiple comparisons."
        if estimate.has_sampling_weights:
            yield UNWEIGHTED_COUNTS_NOTE

    def _build_notes(self, estimates: Array) -> Iterator[str]:
        estimate, method = self.estimate, self.estimator.method
        yield " ".join(self._describe_model())
        yield from describe_fit(estimate, self.labels)
        yield from describe_bin_limits(
            [level for item in self.analyses for level in item.groups.column.levels]
        )
        for (name, column), _, tests in self.analyses:
            label = get_name_label(self.labels, name)
            if column.missing is not None:
                rows = format_count(column.missing.sum(), "row")
                yield f"The analysis by {label} excludes {rows} in which it is missing."
            for reason in dict.fromkeys(test.reason for test in tests if test.reason):
                yield f"{label} has no p-value: {reason}."
        if any(
            format_test(test, method).endswith(FALLBACK_MARK) for item in self.analyses for test in item.tests
        ):
            yield FALLBACK_NOTE
        yield from explain_infinite_estimates(self.estimator.measure, estimates)
        if np.isnan(estimates).any():
            yield f"{MISSING_CELL}: no estimate, because the subgroup's data do not identify it."
        yield from build_inference_notes(estimate)
