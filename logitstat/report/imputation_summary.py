"""The summary table of a multiple imputation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from logitstat.formula.spec import is_role_column_name
from logitstat.imputation.completed_data import CompletedData, ImputationModel
from logitstat.report.grid import Grid
from logitstat.report.table import Table
from logitstat.utils.formatting import format_count, format_list, format_percent, format_significant

MAX_LISTED_COLUMNS = 30  # keeps a footnote to a few lines


def build_imputation_table(data: CompletedData, model: ImputationModel) -> Table:
    row_count, records = len(data.frame), []
    for name, (values, rows, donors) in data.columns.items():
        is_number = values.kind == "number"
        observed_mean = np.delete(values.values, rows).mean(dtype=float) if is_number else np.nan
        imputed_mean = values.values[donors].mean(dtype=float) if is_number else np.nan
        records.append((len(rows), len(rows) / row_count, model.methods[name], observed_mean, imputed_mean))
    frame = pd.DataFrame(
        records,
        pd.Index(list(data.columns), name="variable"),
        ["missing_count", "missing_share", "method", "observed_mean", "imputed_mean"],
    )
    cells = [
        [name, f"{count:,}", format_percent(share), method, *map(format_significant, means)]
        for name, count, share, method, *means in frame.itertuples()
    ]
    header = ["Variable", "Missing", "Share", "Method", "Observed mean", "Imputed mean"]
    headings = [
        f"{format_count(data.imputation_count, 'imputation')} of {format_count(row_count, 'row')}, with "
        f"{format_count(model.iteration_count, 'iteration')} each (seed {model.seed})",
        *([f"Compatible with: {model.design.formula}"] if model.design else []),
        *model.structure,
    ]
    grids = [Grid(header, cells, "lrrldd")] if cells else []
    title = "Multiple imputation by chained equations"
    return Table(title, grids, frame, headings, list(_build_notes(data, model)))


def _build_notes(data: CompletedData, model: ImputationModel) -> Iterator[str]:
    if not data.columns:
        yield "No value was imputed, so all imputations are the same."
    # Of the values passed in keywords, only the weights are a predictor. The headings describe the others.
    names = ["survey weights" if is_role_column_name(name) else name for name in model.predictor_names]
    yield f"Predictors: {format_list(names, MAX_LISTED_COLUMNS, quote=False) or 'none'}."
    reasons = model.unused_reasons
    if clauses := [f"{name} ({reasons[name]})" for name in reasons if not is_role_column_name(name)]:
        yield f"Not imputed, and not ordinary predictors: {format_list(clauses, MAX_LISTED_COLUMNS, False)}."
