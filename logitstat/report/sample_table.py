"""The layout of a paper's "Table 1"."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.inference.group_tests import GroupTest
from logitstat.inference.row_groups import RowGroups
from logitstat.inference.sample_description import (
    NUMERIC_STATISTICS,
    CategoricalSummary,
    GroupedSample,
    NumericSummary,
)
from logitstat.report.effect_cells import MISSING_CELL
from logitstat.report.grid import Grid
from logitstat.report.labels import Labels, describe_bin_limits, get_level_label, get_name_label
from logitstat.report.table import Table
from logitstat.utils.formatting import (
    format_count,
    format_fixed,
    format_p_value,
    format_percent,
    format_weighted_count,
    format_words,
)
from logitstat.utils.typing import Array

OVERALL = "Overall"
MIN_GROUPED_NUMBER = 10_000  # a smaller number, such as a year, has no thousands separator
MAX_DECIMALS = 12
FRAME_COLUMNS = ["variable", "level", "group", "count", "proportion", *NUMERIC_STATISTICS, "missing", "smd"]

_CODE = re.compile(r"-?\d+|True|False")  # as a heading, such a level needs the name of its variable


class VariableDescription(NamedTuple):
    name: str
    summary: NumericSummary | CategoricalSummary
    uses_median: bool = False
    test: GroupTest | None = None


@dataclass(frozen=True)
class SampleLayout:
    sample: GroupedSample
    groups: RowGroups | None
    variables: Sequence[VariableDescription]
    labels: Labels
    digits: int | None

    @property
    def group_names(self) -> list[str]:
        if self.groups is None:
            return [OVERALL]
        name, column = self.groups
        return [OVERALL, *(get_level_label(self.labels, name, level) for level in column.levels)]

    @property
    def has_tests(self) -> bool:
        return any(variable.test for variable in self.variables)

    def build_table(self, extra_notes: Sequence[str]) -> Table:
        sizes = self.sample.count_rows(np.ones(len(self.sample.codes), dtype=bool))
        headings = self.group_names
        if self.groups and all(_CODE.fullmatch(text) for text in headings[1:]):
            name = get_name_label(self.labels, self.groups.name)
            headings[1:] = (f"{name} = {text}" for text in headings[1:])
        pairs = zip(headings, sizes, strict=True)
        header = ["Characteristic", *(f"{name}\n(n = {format_weighted_count(size)})" for name, size in pairs)]
        header += (["SMD"] if self.groups else []) + (["p"] if self.has_tests else [])
        rows: list[list[str]] = []
        indented_rows: list[int] = []
        for variable in self.variables:
            first_row, *other_rows = self._format_variable(variable)
            if self.groups:
                first_row.append(format_fixed(variable.summary.smd, 3) or MISSING_CELL)
            if variable.test:
                first_row.append(format_p_value(variable.test.p_value) or MISSING_CELL)
            indented_rows += range(len(rows) + 1, len(rows) + 1 + len(other_rows))
            rows += [row + [""] * (len(header) - len(row)) for row in (first_row, *other_rows)]
        records = [record for variable in self.variables for record in self._build_records(variable, sizes)]
        frame = pd.DataFrame(records, columns=FRAME_COLUMNS + (["p_value"] if self.has_tests else []))
        frame.attrs["notes"] = notes = [*self._build_notes(sizes), *extra_notes]
        title = "Characteristics of the sample"
        title += f", by {get_name_label(self.labels, self.groups.name)}" if self.groups else ""
        return Table(
            title, [Grid(header, rows, "l" + "r" * (len(header) - 1), "", indented_rows)], frame, notes=notes
        )

    def _format_variable(self, variable: VariableDescription) -> Iterator[list[str]]:
        name, summary = get_name_label(self.labels, variable.name), variable.summary
        if isinstance(summary, NumericSummary):
            heading = f"{name}, {'median (IQR)' if variable.uses_median else 'mean (SD)'}"
            yield [heading, *self._format_numbers(summary.statistics, variable.uses_median)]
        else:
            yield [f"{name}, n (%)", *[""] * len(self.group_names)]
            for level, counts, shares in zip(
                summary.levels, summary.counts.T, summary.proportions.T, strict=True
            ):
                cells = (
                    f"{format_weighted_count(count)} ({format_percent(share).rstrip('%') or MISSING_CELL})"
                    for count, share in zip(counts, shares, strict=True)
                )
                yield [get_level_label(self.labels, variable.name, level), *cells]
        if summary.missing_counts[0]:
            yield ["Missing", *map(format_weighted_count, summary.missing_counts)]

    def _format_numbers(self, statistics: Array, uses_median: bool) -> list[str]:
        values = statistics[:, 2:] if uses_median else statistics[:, :2]
        decimals = self.digits
        if decimals is None:
            # Two significant digits of the spread, and no decimals for whole-number quartiles.
            spread = (np.ptp(values[0]) if uses_median else 0) or statistics[0, 1]
            decimals = max(1 - math.floor(math.log10(spread)), int(spread < 100)) if spread > 0 else 1
            decimals = min(decimals, MAX_DECIMALS) if np.nansum(values % 1) or not uses_median else 0
        separator = "," if (np.abs(values) >= MIN_GROUPED_NUMBER).any() else ""
        template = "{1} ({0} to {2})" if uses_median else "{0} ({1})"
        return [
            MISSING_CELL
            if np.isnan(row[0])
            else template.format(
                *(f"{value:z{separator}.{decimals}f}".replace("nan", MISSING_CELL) for value in row)
            )
            for row in values
        ]

    def _build_records(self, variable: VariableDescription, sizes: Array) -> Iterator[dict[str, object]]:
        summary = variable.summary
        for index, group in enumerate(self.group_names):
            record = {
                "variable": get_name_label(self.labels, variable.name),
                "group": group,
                "missing": summary.missing_counts[index],
                "smd": summary.smd,
                "p_value": variable.test and variable.test.p_value,
            }
            if isinstance(summary, NumericSummary):
                statistics = dict(zip(NUMERIC_STATISTICS, summary.statistics[index], strict=True))
                yield (
                    record | statistics | {"level": "", "count": sizes[index] - summary.missing_counts[index]}
                )
                continue
            for level, count, share in zip(
                summary.levels, summary.counts[index], summary.proportions[index], strict=True
            ):
                text = get_level_label(self.labels, variable.name, level)
                yield record | {"level": text, "count": count, "proportion": share}

    def _build_notes(self, sizes: Array) -> Iterator[str]:
        numbers = [item for item in self.variables if isinstance(item.summary, NumericSummary)]
        factors = [item.summary for item in self.variables if isinstance(item.summary, CategoricalSummary)]
        terms = ["IQR, interquartile range"] if any(item.uses_median for item in numbers) else []
        terms += ["SD, standard deviation"] if any(not item.uses_median for item in numbers) else []
        if self.groups:
            suffix = ", averaged over pairs of groups" if self.sample.group_count > 2 else ""
            terms.append(f"SMD, absolute standardized mean difference{suffix}")
        sentences = [f"{'; '.join(terms)}."] if terms else []
        if any(item.missing_counts[0] for item in factors):
            sentences.append("Percentages exclude missing values.")
        if self.sample.has_sampling_weights:
            sentences.append("Counts are unweighted; percentages and all other statistics are weighted.")
        if sentences:
            yield " ".join(sentences)
        if self.groups and (ungrouped_count := sizes[0] - sizes[1:].sum()):
            name = get_name_label(self.labels, self.groups.name)
            yield f"{OVERALL} includes {format_count(ungrouped_count, 'row')} in which {name} is missing."
        yield from describe_bin_limits([level for item in factors for level in item.levels])
        names_by_test: dict[str, list[str]] = {}
        for item in self.variables:
            if item.test and item.test.name:
                names_by_test.setdefault(item.test.name, []).append(get_name_label(self.labels, item.name))
        if names_by_test:
            tests = (f"{test} ({format_words(names)})" for test, names in names_by_test.items())
            yield f"Tests: {'; '.join(tests)}."
