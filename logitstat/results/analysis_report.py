"""The report of one fit: its methods, sample, effects, diagnostics and performance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd
lazy from matplotlib.axes import Axes

from logitstat.diagnostics.checks import run_checks
from logitstat.formula.spec import is_role_column_name
from logitstat.frames.columns import Column, build_coded_column
from logitstat.inference.contrasts import build_variable_contrasts
from logitstat.inference.effect_measures import MARGINAL_EFFECT, resolve_measure
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.row_groups import RowGroups, make_row_groups, read_row_groups
from logitstat.report.diagnostics_table import build_diagnostics_table, label_findings
from logitstat.report.document import (
    Block,
    Document,
    Section,
    create_report_axes,
    render_picture,
    validate_document_path,
)
from logitstat.report.grid import Grid
from logitstat.report.heading import format_column_counts, format_effect_subject, format_event
from logitstat.report.labels import Labels, get_name_label
from logitstat.report.methods import SOFTWARE_SENTENCE, list_method_sentences
from logitstat.report.sentences import describe_report_effects
from logitstat.report.table import Table
from logitstat.results.effect_table import DEFAULT_DIGITS, build_adjusted_layout, tabulate_effects
from logitstat.results.plot_effects import plot_effect
from logitstat.results.report_performance import Performance
from logitstat.results.sample_table import DescriptionOptions, build_grouped_sample, tabulate_sample
from logitstat.utils.formatting import format_confidence_level, format_words
from logitstat.utils.typing import Array, ColumnArgument, FilePath, StepSizes

TASK = "save_report()"
MAX_OUTCOME_COLUMNS = 5  # more classes than this do not fit across a page


@dataclass(frozen=True)
class AnalysisReport:
    """`variables` are those whose effects are reported, or None for all."""

    fitted: FittedModel
    labels: Labels
    by: ColumnArgument | None
    variables: Sequence[str] | None
    measure: str | None
    per: StepSizes
    alpha: float

    def save(
        self, path: FilePath, title: str | None, assess_performance: Callable[[str], Performance]
    ) -> None:
        """`assess_performance` receives the name of the event. It is the slowest step, so it runs last."""
        validate_document_path(path)
        self.fitted.require_representative_dataset(TASK)
        estimate = self.fitted.estimate
        measure = resolve_measure(estimate, self.measure)
        sample_blocks: list[Block] = [self._describe_exclusions(), *self._describe_sample()]
        effect_blocks = list(self._tabulate_effects())
        sentences = describe_report_effects(
            self.fitted, self.per, self.alpha, self.labels, self.variables, measure
        )
        performance_methods, performance_blocks = assess_performance(format_event(estimate, self.labels))
        methods = list_method_sentences(self.fitted, measure, self.labels, self.alpha)
        if MARGINAL_EFFECT.name in sentences and not measure.is_standardized:
            suffix = ", with delta-method standard errors" if estimate.has_covariance else ""
            methods.append(
                f"Average marginal effects were obtained by standardization over the sample{suffix}."
            )
        document = Document(
            title or f"{estimate.model.title} of {get_name_label(self.labels, estimate.design.outcome.name)}",
            [
                Section(
                    "Methods", [" ".join(methods), f"{performance_methods} {SOFTWARE_SENTENCE}".lstrip()]
                ),
                Section("Sample", sample_blocks),
                Section("Results", [sentences, *effect_blocks]),
                Section("Diagnostics", [self._tabulate_diagnostics()]),
                Section("Performance", performance_blocks),
            ],
        )
        document.save(path)

    def _describe_exclusions(self) -> str:
        """Account for every input row."""
        sample = self.fitted.estimate.sample
        reasons = {
            "outside the subpopulation": sample.outside_count,
            "with missing values": sample.dropped_count,
            "with a weight or trial count of 0": sample.zero_weight_count,
        }
        if not any(reasons.values()):
            return f"All {sample.row_count:,} rows were analyzed."
        details = {"with missing values": f" ({format_column_counts(sample.missing_counts, self.labels)})"}
        exclusions = [
            f"{count:,} {reason}{details.get(reason, '')}" for reason, count in reasons.items() if count
        ]
        return (
            f"Of {sample.row_count + sum(reasons.values()):,} rows, we analyzed {sample.row_count:,}, and "
            f"excluded {format_words(exclusions)}."
        )

    def _describe_sample(self) -> Iterator[Table]:
        """Describe the model's source columns on the analyzed rows, with the weights of the fit."""
        fitted, dataset = self.fitted, self.fitted.require_representative_dataset(TASK)
        design, groups = dataset.design, self._read_groups()
        names = [*design.roles["outcome"].info.columns, *design.variables]
        columns: dict[str, Column] = {
            design.outcome.name if is_role_column_name(name) else name: fitted.mask_imputed_rows(
                dataset.frame.get_column(name), [name]
            )
            for name in names
        }
        if groups is not None:
            columns.pop(groups.name, None)
        if not columns:
            return
        frequencies, sampling_weights = map(self._read_weights, ["freq_weights", "sampling_weights"])
        weights = frequencies
        if sampling_weights is not None:
            weights = sampling_weights * (1 if frequencies is None else frequencies)
        sample = replace(
            build_grouped_sample(len(dataset.frame), groups), frequencies=frequencies, weights=weights
        )
        statistics = {
            name: "count" if variable.levels else "median"
            for name, variable in fitted.variables.items()
            if name in columns and not variable.expressions
        }
        table = tabulate_sample(columns, sample, groups, DescriptionOptions(statistics), self.labels, {})
        notes = [
            *table.notes,
            *(["The table describes observed values, before imputation."] if fitted.estimate.pooling else []),
        ]
        yield replace(table, title=table.title.replace("the sample", "the analyzed sample", 1), notes=notes)

    def _read_weights(self, role: str) -> Array | None:
        dataset = self.fitted.require_representative_dataset(TASK)
        name = dataset.spec.get_role_column(role)
        return None if name is None else dataset.frame.get_column(name).values.astype(float)

    def _read_groups(self) -> RowGroups | None:
        """By default the groups are the classes of the outcome."""
        if self.by is not None:
            return read_row_groups(self.fitted, self.by)
        dataset, outcome = (
            self.fitted.require_representative_dataset(TASK),
            self.fitted.estimate.design.outcome,
        )
        if outcome.kind == "trials" or not 0 < len(outcome.labels) <= MAX_OUTCOME_COLUMNS:
            return None
        codes = dataset.source.map_rows(lambda block: block.y).astype(int)
        column = build_coded_column(codes, list(outcome.labels), "category")
        source_names = dataset.design.roles["outcome"].info.columns
        return make_row_groups(outcome.name, self.fitted.mask_imputed_rows(column, source_names))

    def _tabulate_effects(self) -> Iterator[Block]:
        fitted, estimate = self.fitted, self.fitted.estimate
        contrasts = [
            item
            for item in build_variable_contrasts(estimate, fitted.variables, self.per)
            if self.variables is None or item.name in self.variables
        ]
        if not fitted.variables:
            return
        if estimate.has_covariance:
            table = tabulate_effects(
                fitted, self.measure, self.variables, per=self.per, labels=self.labels, alpha=self.alpha
            )
            suffix = f", with {format_confidence_level(self.alpha)} confidence intervals"
        else:
            layout = build_adjusted_layout(
                fitted, contrasts, self.labels, DEFAULT_DIGITS, self.alpha, measure_name=self.measure
            )
            forest = layout.build_forest()
            grids = [
                Grid(grid.header[:3], [row[:3] for row in grid.rows], "lrr", grid.caption, grid.indented)
                for grid in forest.grids
            ]
            title = f"Penalized estimates for {format_effect_subject(estimate, self.labels)}"
            table, suffix = Table(title, grids, pd.DataFrame(), forest=forest), ""
        yield table
        yield render_picture(table.plot_forest, f"{table.title}{suffix}.")
        for item in contrasts:
            if item.is_nonlinear and not item.interacting_variables and not estimate.classes:
                yield render_picture(
                    partial(self._draw_curve, item.name), self._format_curve_caption(item.name)
                )

    def _draw_curve(self, name: str) -> Axes:
        estimate = self.fitted.estimate
        scale = "ratio" if estimate.effect_scale.is_ratio else "difference"
        ax = plot_effect(
            self.fitted, name, None, None, self.alpha, scale, None, create_report_axes(), self.labels
        )
        ax.set(ylabel=estimate.effect_scale.name.capitalize())
        return ax

    def _format_curve_caption(self, name: str) -> str:
        estimate = self.fitted.estimate
        subject, label = format_effect_subject(estimate, self.labels), get_name_label(self.labels, name)
        return f"{estimate.effect_scale.name.capitalize()} for {subject}, by {label}."

    def _tabulate_diagnostics(self) -> Block:
        fitted = self.fitted
        if not fitted.estimate.has_covariance:
            return "The diagnostic checks require standard errors, which a penalized fit does not have."
        if fitted.estimate.pooling:
            return "The diagnostic checks have no pooled form for multiply imputed data."
        results = run_checks(fitted.require_fit(TASK), fitted.require_dataset(TASK), False)
        table = build_diagnostics_table(fitted.estimate, label_findings(fitted, results, self.labels))
        return replace(table, title="Checks of the model's assumptions", above=())
