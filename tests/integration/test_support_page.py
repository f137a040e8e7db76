"""Each cell of the tables in docs/support.md is true."""

import math
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import dask.dataframe as dd
import pytest
from integration.combinations import DATA, SAMPLES, Case, Sample
from integration.result_calls import (
    INVARIANT_CALLS,
    OTHER_CALLS,
    evaluate_call,
    get_member_name,
    ignore_library_warnings,
)

import logitstat as ls

pytestmark = ignore_library_warnings

PAGE = Path(__file__).parents[2] / "docs" / "support.md"

# A row's heading lists features. Each is a member of a result, or a key of one of these tables.
MEMBER_CALLS = {get_member_name(call): call for call in reversed((*INVARIANT_CALLS, *OTHER_CALLS))}
CALLS = MEMBER_CALLS | {
    "Wald tests": "anova(test='wald')",
    "likelihood-ratio tests": "anova(test='lr')",
    "profile intervals": "conf_int(0.1, 'profile')",
    "tabulate_effects": "tabulate_effects(variables='arm')",
    "standardized risk ratios and differences": "tabulate_effects('risk_difference', 'arm')",
    "evaluate on new data": "evaluate(new)",
    "evaluate on the training rows": "evaluate()",
    "predict on the training rows": "predict()",
    "residuals": "resid_response",
    "forest plot": "plot.forest()",
    "effect plot": "plot.effect('x')",
    "save_report": "save_report(directory / 'report.html', resample_count=0)",
}
CASE_CHANGES = {
    "frequency weights": {"sample": "frequency weights"},
    "sampling weights": {"sample": "sampling weights"},
    "clusters": {"sample": "clusters"},
    "CR3": {"sample": "CR3"},
    "two-way clustering": {"sample": "two-way clustering"},
    "survey": {"sample": "survey"},
    "imputed data": {"sample": "imputations"},
    "random effects": {"estimator": "mixed"},
    "GEE": {"estimator": "GEE"},
    "Firth's method": {"estimator": "Firth"},
    "maximum likelihood": {},
    "fit_penalized": {"estimator": "penalty"},
    "select": {"estimator": "AIC"},
    "select by AIC or BIC": {"estimator": "AIC"},
    "select by p-value": {"estimator": "p-value"},
    "encode_woe": {"terms": "learned bins"},
    "build_scorecard": {"terms": "fixed bins"},
}
OTHER_SAMPLES = {
    **{name: Sample(fit_keywords={"cov_type": name}) for name in ("HC0", "HC1", "HC2", "HC3")},
    "offset": Sample(keywords={"offset": "log_time"}),
    "Dask": Sample(dd.from_pandas(DATA, npartitions=1)),
}

# A column's heading stands for these cases. A cell that is not "yes" or empty names the supported ones.
MODEL_COLUMNS = {
    "Probit, Binomial": ["logit", "probit", "cloglog", "log", "identity"],
    "Poisson": ["binary", "count"],
}
FIT_COLUMNS = {
    "Clustered": [Case(sample="clusters")],
    "Survey": [Case(sample="sampling weights"), Case(sample="survey")],
    "Replicates": [Case(sample="replicate weights")],
    "Imputed": [Case(sample="imputations")],
    "Mixed": [Case(estimator="mixed")],
    "GEE": [Case(estimator="GEE")],
    "Firth": [Case(estimator="Firth")],
    "Penalized": [Case(estimator="penalty")],
    "Adjusted": [Case(estimator="adjusted")],
}
OPTION_COLUMNS = {
    "Frequency weights": SAMPLES["frequency weights"],
    "Clusters": SAMPLES["clusters"],
    "Survey": SAMPLES["survey"],
    "Imputed data": SAMPLES["imputations"],
}


def read_cells(section):
    """Return `(feature, column, cell)` for each feature in each row of the section's table."""
    text = PAGE.read_text(encoding="utf-8").split(f"## {section}\n")[1].split("\n## ")[0]
    header, _, *rows = (
        [cell.strip() for cell in line.replace("`", "").split("|")[1:-1]]
        for line in text.splitlines()
        if line.startswith("|")
    )
    return [
        (feature, column, cell)
        for heading, *cells in rows
        for feature in heading.split(", ")
        for column, cell in zip(header[1:], cells, strict=True)
    ]


def parametrize_columns(section):
    cells = read_cells(section)
    columns = {
        column: {feature: cell for feature, other, cell in cells if other == column} for _, column, _ in cells
    }
    return pytest.mark.parametrize(("column", "cells"), columns.items(), ids=list(columns))


def try_fit(case, sample=None):
    try:
        return case.fit_sample(sample)
    except ls.LogitstatError as error:
        return error


try_cached_fit = cache(try_fit)


def is_supported(case, feature):
    if feature in OTHER_SAMPLES:
        return not isinstance(try_fit(replace(case, terms="linear"), OTHER_SAMPLES[feature]), Exception)
    assert feature in CALLS | CASE_CHANGES, f"No check is defined for {feature!r}."
    result = try_cached_fit(replace(case, **CASE_CHANGES.get(feature, {})))
    return not isinstance(result, Exception) and (feature not in CALLS or is_callable(result, feature))


def is_callable(result, feature):
    value = evaluate_call(result, CALLS[feature])
    is_nan = isinstance(value, float) and math.isnan(value)
    return not (is_nan or isinstance(value, Exception))


@parametrize_columns("By model")
def test_table_by_model(column, cells):
    for model in MODEL_COLUMNS.get(column, [column]):
        expected = {feature: bool(re.search(rf"yes|\b{model}\b", cell)) for feature, cell in cells.items()}
        assert {feature: is_supported(Case(model), feature) for feature in cells} == expected, model


@parametrize_columns("By the kind of fit")
def test_table_by_kind_of_fit(column, cells):
    for case in FIT_COLUMNS[column]:
        expected = {feature: bool(cell) for feature, cell in cells.items()}
        assert {feature: is_supported(case, feature) for feature in cells} == expected, case


@parametrize_columns("Options that combine")
def test_table_of_options(column, cells):
    results = {feature: try_fit(Case(**CASE_CHANGES[feature]), OPTION_COLUMNS[column]) for feature in cells}
    expected = {feature: bool(cell) for feature, cell in cells.items()}
    assert {feature: not isinstance(result, Exception) for feature, result in results.items()} == expected


@parametrize_columns("By the location of the training rows")
def test_table_by_location(column, cells, tmp_path):
    result = Case(terms="linear").fit_sample(OTHER_SAMPLES["Dask"] if column == "Dask" else None)
    if column == "Loaded from a file":
        result.save(tmp_path / "model.json")
        result = ls.load(tmp_path / "model.json")
    expected = {feature: bool(cell) for feature, cell in cells.items()}
    assert {feature: is_callable(result, feature) for feature in cells} == expected
