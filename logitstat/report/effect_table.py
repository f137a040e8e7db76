"""The layout of an effect table, a paper's "Table 2": counts, crude and adjusted effects, and p-values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.inference.adjusted_effects import AdjustedEffects, ContrastEffect, VariableEffects
from logitstat.inference.quantity import IntervalEstimate
from logitstat.inference.term_tests import InteractionTest, TermTest
from logitstat.report.effect_cells import (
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
from logitstat.report.effect_notes import build_effect_notes, build_forest_notes
from logitstat.report.forest import NO_INTERVAL, Forest
from logitstat.report.grid import Grid
from logitstat.report.heading import (
    format_class_caption,
    format_effect_subject,
)
from logitstat.report.labels import Labels, get_level_label, get_name_label
from logitstat.report.table import Table
from logitstat.utils.formatting import (
    format_percent,
)
from logitstat.utils.typing import Array

FOREST_ESTIMATE_COLUMN = 2  # after the label and the counts


class _Row(NamedTuple):
    """One level, contrast or interaction test. `counts` is by class."""

    text: str
    counts: Array | None = None
    crude: ContrastEffect | None = None
    adjusted: ContrastEffect | None = None
    is_reference: bool = False


class _Section(NamedTuple):
    """The rows of one variable under `heading`. If `is_inline`, its only row shares the heading's line."""

    name: str
    heading: str
    rows: Sequence[_Row]
    test: TermTest
    is_inline: bool = False


def build_effect_table(
    estimate: Estimate, effects: AdjustedEffects, labels: Labels, digits: int, omitted_names: Sequence[str]
) -> Table:
    """`omitted_names` are the model's variables that the table does not show."""
    layout = EffectLayout(estimate, effects, labels, digits)
    equations = range(estimate.family.equation_count)
    notes = list(build_effect_notes(estimate, effects, labels, omitted_names))
    frame = pd.DataFrame([record for equation in equations for record in layout.build_records(equation)])
    frame.attrs["notes"] = notes
    title = f"{effects.measure.scale.name.capitalize()}s for {format_effect_subject(estimate, labels)}"
    return Table(
        title, [*map(layout.build_grid, equations)], frame, notes=notes, forest=layout.build_forest()
    )


@dataclass(frozen=True)
class EffectLayout:
    estimate: Estimate
    effects: AdjustedEffects
    labels: Labels
    digits: int

    @cached_property
    def sections(self) -> list[_Section]:
        """Each interaction follows the last of its variables."""
        sections, entries = [], self.effects.variables
        for index, entry in enumerate(entries, 1):
            sections.append(self._build_variable_section(entry))
            later_terms = {term for later in entries[index:] for term in later.variable.terms}
            sections += [
                self._build_interaction_section(interaction)
                for interaction in self.effects.interactions
                if interaction.terms[0] in entry.variable.terms and interaction.terms[0] not in later_terms
            ]
        return sections

    @property
    def forest_notes(self) -> list[str]:
        return list(build_forest_notes(self.estimate, self.effects))

    def build_forest(self) -> Forest:
        """Return the table's rows with their counts, adjusted effects and p-values."""
        measure, grids, values = self.effects.measure, [], []
        for equation in range(self.estimate.family.equation_count):
            grid = self.build_grid(equation)
            header, *rows = ([*cells[:2], *cells[-2:]] for cells in (grid.header, *grid.rows))
            if not self.estimate.has_covariance:
                header[FOREST_ESTIMATE_COLUMN] = f"Penalized {measure.scale.abbreviation}"
                rows = [[*row[:-1], ""] for row in rows]
            grids.append(replace(grid, header=header, rows=rows, align="lrrr"))
            intervals: list[Sequence[float]] = []
            for section in self.sections:
                if not section.is_inline:
                    intervals.append(NO_INTERVAL)
                intervals += [_get_values(row.adjusted, equation) for row in section.rows]
            values.append(get_display_multiplier(measure) * np.array(intervals))
        axis_label = format_axis_label(self.estimate, measure, self.labels)
        return Forest(
            grids, values, FOREST_ESTIMATE_COLUMN, axis_label, measure.scale.is_ratio, self.forest_notes
        )

    def build_records(self, equation: int) -> Iterator[dict[str, object]]:
        for section in self.sections:
            for row in section.rows:
                record: dict[str, object] = {"variable": section.name, "level": row.text}
                if self.estimate.classes:
                    record["outcome"] = self.estimate.classes[equation]
                record["events"], record["total"] = get_event_counts(self.estimate, row.counts, equation)
                effects = {"crude_": row.crude} if self.effects.has_crude else {}
                for prefix, effect in (effects | {"": row.adjusted}).items():
                    names = (prefix + name for name in (self.effects.measure.key, "ci_lower", "ci_upper"))
                    record.update(zip(names, _get_values(effect, equation), strict=True))
                record["p_value"] = section.test.p_value
                if self.effects.measure.has_risks:
                    record["adjusted_risk"], record["reference_risk"] = _get_risks(row)
                yield record

    def build_grid(self, equation: int) -> Grid:
        header, rows, indented_rows = self._build_header(), [], []
        for section in self.sections:
            p_cell = format_test(section.test, self.effects.method)
            if section.is_inline:
                rows.append(
                    [section.heading, *self._format_cells(section.rows[0], section, equation), p_cell]
                )
                continue
            rows.append([section.heading, *[""] * (len(header) - 2), p_cell])
            for row in section.rows:
                indented_rows.append(len(rows))
                rows.append([row.text, *self._format_cells(row, section, equation), ""])
        classes = self.estimate.classes
        caption = format_class_caption(self.estimate, classes[equation], self.labels) if classes else ""
        return Grid(header, rows, "l" + "r" * (len(header) - 1), caption, indented_rows)

    def _build_header(self) -> list[str]:
        measure = self.effects.measure
        effect = format_effect_heading(measure, self.effects.alpha)
        return [
            "Variable",
            format_count_heading(self.estimate),
            *([f"Crude {effect}"] if self.effects.has_crude_estimates else []),
            *(["Adjusted risk, %"] if measure.has_risks else []),
            f"Adjusted {effect}",
            "p",
        ]

    def _build_variable_section(self, entry: VariableEffects) -> _Section:
        variable, name = entry.variable, get_name_label(self.labels, entry.variable.name)
        nan_values = np.full(self.estimate.family.equation_count, np.nan)
        is_inline, rows = variable.has_single_effect and not entry.counts, []
        if not variable.contrasts:
            effect = ContrastEffect(IntervalEstimate(nan_values, nan_values, nan_values), nan_values)
            rows.append(
                _Row("aliased" if variable.is_aliased else "no single comparison", None, effect, effect)
            )
        elif entry.counts:
            level, null_value = variable.contrasts[0].labels[1], float(self.effects.measure.scale.is_ratio)
            risk = float(np.fmax.reduce([effect.risks[1] for effect in entry.adjusted]))  # equal, or NaN
            interval = IntervalEstimate(np.full_like(nan_values, null_value), nan_values, nan_values)
            effect = ContrastEffect(interval, nan_values, (risk, risk))
            text = get_level_label(self.labels, variable.name, level)
            rows.append(_Row(text, entry.counts.get(level), effect, effect, is_reference=True))
        for contrast, crude, adjusted in zip(variable.contrasts, entry.crude, entry.adjusted, strict=True):
            counts = self.effects.total_counts if is_inline else entry.counts.get(contrast.labels[0])
            rows.append(
                _Row(
                    format_contrast(self.labels, contrast, not variable.has_single_effect),
                    counts,
                    crude,
                    adjusted,
                )
            )
        if is_inline:
            return _Section(name, f"{name}, {rows[0].text}", rows, entry.test, is_inline=True)
        return _Section(
            name, f"{name} (all terms)" if variable.interacting_variables else name, rows, entry.test
        )

    def _build_interaction_section(self, interaction: InteractionTest) -> _Section:
        name = " × ".join(get_name_label(self.labels, name) for name in interaction.names)
        return _Section(name, f"{name} interaction", [_Row("interaction")], interaction.test, is_inline=True)

    def _format_cells(self, row: _Row, section: _Section, equation: int) -> list[str]:
        crude, adjusted = (
            "Reference" if row.is_reference else self.format_effect(effect, equation)
            for effect in (row.crude, row.adjusted)
        )
        # Under a reference row, the reference risk is already shown.
        risks = _get_risks(row)[: 1 if section.rows[0].is_reference else 2]
        risk_cell = (
            " vs ".join(format_percent(risk).rstrip("%") for risk in risks)
            if np.isfinite(risks).all()
            else ""
        )
        return [
            format_counts(*get_event_counts(self.estimate, row.counts, equation)),
            *([crude] if self.effects.has_crude_estimates else []),
            *([risk_cell] if self.effects.measure.has_risks else []),
            adjusted,
        ]

    def format_effect(self, effect: ContrastEffect | None, equation: int) -> str:
        if effect is None:
            return ""
        return format_effect(self.effects.measure, _get_values(effect, equation), self.digits)


def _get_values(effect: ContrastEffect | None, equation: int) -> list[float]:
    """Return the estimate and its limits."""
    return [np.nan] * 3 if effect is None else [float(values[equation]) for values in effect.interval]


def _get_risks(row: _Row) -> tuple[float, float]:
    return (np.nan, np.nan) if row.adjusted is None else row.adjusted.risks
