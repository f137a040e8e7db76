"""Labels, ratio comparisons, spreadsheets and the methods paragraph."""

import csv
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure
from r_reference import DATA, assert_close

import logitstat as ls

RESULT = ls.Logit("y ~ x + grp + age", DATA).fit()


def get_row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_nested_labels_equal_tuple_labels_and_ignore_other_columns():
    nested = RESULT.odds_ratio_table(labels={"grp": {"north": "North", "unused": "?"}, "other": {1: "One"}})
    assert nested.as_text() == RESULT.odds_ratio_table(labels={("grp", "north"): "North"}).as_text()
    assert "North" in nested.as_text()


def test_spss_labels_are_the_default_and_are_saved(tmp_path):
    data = DATA.copy()
    data.attrs["column_names_to_labels"] = {"x": "dose in mg", "grp": None}
    ls.Logit("y ~ x + grp", data).fit().save(tmp_path / "model.json")
    assert "increase in dose in mg" in ls.load(tmp_path / "model.json").interpret()
    assert "dose in mg, median" in ls.describe_sample(data, "x").as_text()


def test_default_step_does_not_depend_on_the_estimate():
    data = DATA.assign(strong=100 * (DATA.y + DATA.x / 3) / 4, weak=15 * DATA.z)
    for name in ("strong", "weak"):
        assert ls.Logit(f"y ~ {name}", data).fit().odds_ratio_table().to_frame().level[0] == "per 10"


def test_only_the_tutorial_gives_the_reciprocal():
    result = ls.Logit("y ~ x", DATA.assign(x=-DATA.x)).fit()
    reciprocal = f"each 1-unit decrease in x is associated with {np.exp(-result.params['x']):.2f} times"
    assert reciprocal in result.interpret(style="tutorial")
    assert "decrease" not in result.interpret()


def test_ratio_comparison_matches_each_model():
    crude = ls.Logit("y ~ grp", DATA).fit()
    table = ls.compare(crude, RESULT, scale="ratio", variables=["x"], per={"x": 2}, labels={"x": "Dose"})
    row = table.to_frame().loc["Dose, per 2"]
    assert np.isnan(row["Model 1"])
    assert_close(
        row[["Model 2", "Model 2 ci_lower", "Model 2 ci_upper"]], RESULT.odds_ratios({"x": 2}).loc["x"][:3]
    )
    with pytest.raises(ls.DataError, match="not logarithms of ratios"):
        ls.compare(ls.Probit("y ~ x", DATA).fit(), scale="ratio")


def test_forest_draws_the_rows_of_its_table(tmp_path):
    table = pickle.loads(pickle.dumps(RESULT.odds_ratio_table()))
    ax, rows = table.plot_forest(Figure().subplots()), table.grids[0].rows
    assert get_row_labels(ax) == [row[0] for row in rows]
    assert {row[index] for row in rows for index in (1, 3, 4)} <= {text.get_text() for text in ax.texts} | {
        ""
    }
    RESULT.save(tmp_path / "model.json")
    loaded_ax = ls.load(tmp_path / "model.json").plot.odds_ratios(ax=Figure().subplots())
    assert_close(loaded_ax.lines[0].get_xdata(), ax.lines[0].get_xdata())
    with pytest.raises(ls.DataError, match="no effects to plot"):
        RESULT.summary().plot_forest()


@pytest.mark.parametrize("label", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1"])
def test_spreadsheet_labels_are_not_formulas(tmp_path, label):
    table = RESULT.odds_ratio_table(labels={"grp": label})
    table.save(tmp_path / "table.xlsx")
    table.save(tmp_path / "table.csv")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "table.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells if cell.value == label] == ["s"]
    header, *rows = csv.reader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())
    assert header == table.grids[0].header
    assert f"'{label}" in [row[0] for row in rows]


def test_result_frame_displays_p_values_and_derives_plain_frames():
    frame = RESULT.odds_ratios()
    assert "&lt;0.001" in frame._repr_html_()
    assert type(frame.round(2)) is pd.DataFrame


def test_methods_describe_the_fit():
    data = DATA.assign(z=DATA.z.mask(DATA.index < 10))
    text = ls.Poisson("y ~ ns(age, knots=[40, 50]) + z * grp", data, clusters="cl").fit().describe_methods()
    for phrase in (
        "We used Poisson regression",
        "natural cubic spline (interior knots at 40 and 50)",
        "z × grp interaction",
        "We excluded 10 of 200 rows (5.0%) with missing values (z: 10)",
        "robust to clustering by cl",
        "risk ratios",
    ):
        assert phrase in text


def test_methods_describe_clustered_models():
    mixed = ls.Logit("y ~ x + (1 | cl)", DATA).fit(quadrature_points=1).describe_methods()
    assert "had a random intercept" in mixed
    assert "Laplace approximation. We report cluster-specific odds ratios" in mixed
    gee = ls.Logit("y ~ x", DATA, clusters="cl").fit(method="gee").describe_methods()
    assert "an exchangeable working correlation" in gee
