"""The effects of several models side by side, with the rows of an effect table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitstat.report.effect_cells import format_axis_label, format_effect_heading
from logitstat.report.effect_table import EffectLayout
from logitstat.report.forest import NO_INTERVAL, Forest
from logitstat.report.grid import Grid
from logitstat.report.heading import format_class_caption

VALUE_SUFFIXES = ("", " ci_lower", " ci_upper", " p_value")


class _Cell(NamedTuple):
    """`values` is the estimate, its limits and its p-value."""

    text: str
    values: Sequence[float]
    is_reference: bool


class RatioComparison(NamedTuple):
    rows: list[list[str]]
    indented_rows: list[int]
    frame: pd.DataFrame
    forest: Forest | None


def build_ratio_comparison(layouts: Sequence[EffectLayout], names: Sequence[str]) -> RatioComparison:
    """The frame has a column of ratios for each model, followed by their limits and p-values."""
    rows, indented_rows, records = [], [], {}
    forest_rows: dict[str, dict[int, _Cell]] = {}
    for heading, cells_by_text in _collect_cells(layouts).items():
        if cells_by_text.keys() != {""}:
            rows.append([heading, *[""] * len(names)])
        for text, cells in cells_by_text.items():
            if text:
                indented_rows.append(len(rows))
            rows.append(
                [
                    text or heading,
                    *(cells[index].text if index in cells else "" for index in range(len(names))),
                ]
            )
            if not all(cell.is_reference for cell in cells.values()):
                label = f"{heading}: {text}" if text else heading
                forest_rows[label] = cells
                values = [
                    cells[index].values if index in cells else [np.nan] * 4 for index in range(len(names))
                ]
                records[label] = np.transpose(values).ravel()
    columns = [f"{name}{suffix}" for suffix in VALUE_SUFFIXES for name in names]
    frame = pd.DataFrame(list(records.values()), list(records), columns)
    return RatioComparison(rows, indented_rows, frame, _build_forest(layouts, names, forest_rows))


def _collect_cells(layouts: Sequence[EffectLayout]) -> dict[str, dict[str, dict[int, _Cell]]]:
    """Return the cells by heading, by row text (empty for a heading's own row), and by model index."""
    cells: dict[str, dict[str, dict[int, _Cell]]] = {}
    for index, layout in enumerate(layouts):
        for equation, label in enumerate(layout.estimate.classes or [None]):
            prefix = (
                "" if label is None else f"{format_class_caption(layout.estimate, label, layout.labels)}: "
            )
            for section in layout.sections:
                heading = prefix + (section.heading if section.is_inline else section.name)
                for row in section.rows:
                    if (effect := row.adjusted) is None:
                        continue
                    text = "Reference" if row.is_reference else layout.format_effect(effect, equation)
                    values = [array[equation] for array in (*effect.interval, effect.p_value)]
                    row_cells = cells.setdefault(heading, {}).setdefault(
                        "" if section.is_inline else row.text, {}
                    )
                    row_cells[index] = _Cell(text, values, row.is_reference)
    return cells


def _build_forest(
    layouts: Sequence[EffectLayout], names: Sequence[str], cells_by_label: dict[str, dict[int, _Cell]]
) -> Forest | None:
    """Return None unless the models share the measure and the event, which the one axis names."""
    axis_labels = {format_axis_label(item.estimate, item.effects.measure, item.labels) for item in layouts}
    if len(axis_labels) > 1 or not cells_by_label:
        return None
    rows: list[list[str]] = []
    indented_rows: list[int] = []
    values: list[Sequence[float]] = []
    for label, cells in cells_by_label.items():
        indented_rows += range(len(rows) + 1, len(rows) + 1 + len(cells))
        rows += [[label, ""], *([names[index], cell.text] for index, cell in cells.items())]
        values += [NO_INTERVAL, *(cell.values[:3] for cell in cells.values())]
    effects = layouts[0].effects
    grid = Grid(["", format_effect_heading(effects.measure, effects.alpha)], rows, "lr", "", indented_rows)
    notes = dict.fromkeys(note for layout in layouts for note in layout.forest_notes)
    return Forest([grid], [np.array(values)], 1, axis_labels.pop(), True, list(notes))
