"""Which expressions are variables, and what their summaries contain."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from r_reference import DATA

import logitstat as ls
from logitstat.inference.spread import Spread
from logitstat.results.prediction_grid import PredictionGrid

FRAME = DATA.assign(
    days=365 * DATA.age + 17,
    region=DATA.grp.where(DATA.x > -1),
    score=DATA.age.where(DATA.z > -1),
    rate=DATA.x.map("{:.1f}%".format),
    dose=DATA.x.round(1).astype("float32"),
    grade=pd.Categorical(DATA.grp, ["west", "east", "north"], ordered=True),
    visit=pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(7 * DATA.fico, "h"),
)
NUMERIC_COLUMNS = ["estimate", "std_error"]
EXPRESSIONS = [
    "I(amt / fico**2 > 0.02)",
    "region.fillna('Unknown')",
    "score.fillna(30)",
    "pd.cut(score.fillna(-1), [-2, 0, 40, 99])",
    "grp.isin(['east', 'west'])",
    "grp.map({'east': 1, 'north': 2, 'west': 5})",
    "I(rate.str.rstrip('%').astype(float))",
    "I(dose > 0.2)",
    "I(grade >= 'east')",
    "visit.dt.hour",
]
STEP_EXPRESSIONS = ["I(days // 365)", "np.round(x)", "I(10 * np.floor(fico / 10))"]


def fit_with_precomputed(expression, template):
    values = eval(expression, {"np": np, "pd": pd, "I": lambda values: values}, dict(FRAME))
    frame = FRAME.assign(precomputed=values)
    return (ls.Logit(template.format(term), frame).fit() for term in (expression, "precomputed"))


@pytest.mark.parametrize("template", ["y ~ {} + u", "y ~ {} * u"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_has_the_effects_of_a_precomputed_column(expression, template):
    actual, expected = fit_with_precomputed(expression, template)
    assert_allclose(actual.marginal_effects()[NUMERIC_COLUMNS], expected.marginal_effects()[NUMERIC_COLUMNS])
    actual_table, expected_table = (
        result.odds_ratio_table().to_frame().select_dtypes("number") for result in (actual, expected)
    )
    assert_allclose(actual_table, expected_table)


@pytest.mark.parametrize("expression", STEP_EXPRESSIONS)
def test_step_function_has_a_finite_change(expression):
    result, _ = fit_with_precomputed(expression, "y ~ {}")
    p = result.predict()
    expected = (1 / (1 + (1 - p) / p * np.exp(-result.params.iloc[1])) - p).mean()
    table = result.marginal_effects()
    assert table[["variable", "contrast"]].to_numpy().tolist() == [[expression, "+1"]]
    assert_allclose(table.estimate, expected)
    assert "finite change" in table.attrs["notes"][0]


def test_parsed_text_in_several_terms_is_one_variable():
    parsed = "rate.str.rstrip('%').astype(float)"
    actual = ls.Logit(f"y ~ I({parsed}) + I({parsed} ** 2)", FRAME).fit().marginal_effects("rate")
    expected = ls.Logit("y ~ x + I(x**2)", FRAME.assign(x=FRAME.x.map("{:.1f}".format).astype(float))).fit()
    assert_allclose(actual[NUMERIC_COLUMNS], expected.marginal_effects()[NUMERIC_COLUMNS])


def test_filled_level_has_its_own_group_and_plot_position():
    result = ls.Logit("y ~ region.fillna('Unknown')", FRAME).fit()
    expected = FRAME.y.groupby(FRAME.region.fillna("Unknown")).mean()
    assert_allclose(
        result.predict_average(by="region").set_index("region").estimate[expected.index], expected
    )
    grid = PredictionGrid(result._fitted)
    axis, levels = grid.build_axis("region", 10)
    assert axis.labels == expected.index.tolist()
    assert_allclose(grid.predict(grid.build_frame({"region": levels}, {})[0])[0, 0], expected)


def test_grid_keeps_the_training_types():
    result = ls.Logit("y ~ grade + I((grade >= 'east') * x) + I(dose > 0.2)", FRAME).fit()
    grid = PredictionGrid(result._fitted)
    frame, _ = grid.build_frame({"grade": ["west", "north"]}, {"dose": 0.2, "x": 1.0})
    expected = result.predict({"grade": ["west", "north"], "dose": 0.2, "x": 1.0})
    assert_allclose(grid.predict(frame)[0, 0], expected)


def test_column_can_be_named_self():
    frame = FRAME.join(FRAME.x.rename("self"))
    actual, expected = (ls.Logit(f"y ~ np.exp({name})", frame).fit() for name in ("self", "x"))
    assert_allclose(actual.marginal_effects().estimate, expected.marginal_effects().estimate)
    assert_allclose(actual.predict_average({"self": 1}).estimate, expected.predict({"x": 1}))
    assert actual.interpret() == expected.interpret().replace(" x", " self")
    assert actual.plot.effect("self", ax=Figure().subplots()).get_xlabel() == "self"


def test_dask_summaries_use_all_partitions():
    formula = (
        "y ~ grp.isin(['west']) + old + pd.cut(age, [0, 30, 50, 99]) + bs(x, knots=[0]) + I(days // 3650)"
    )
    frame = FRAME.assign(old=1 * (FRAME.fico > 700)).sort_values(["grp", "old", "age"], ignore_index=True)
    expected = ls.Logit(formula, frame).fit()._fitted.variables
    actual = ls.Logit(formula, dd.from_pandas(frame, npartitions=12)).fit()._fitted.variables
    assert list(actual) == list(expected)
    for name, summary in expected.items():
        assert (actual[name].labels, actual[name].quartiles) == (summary.labels, summary.quartiles)
        assert_allclose(actual[name].sd, summary.sd)


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(1, 4)), min_size=2, max_size=40), st.data())
def test_merged_spread_equals_that_of_the_repeated_rows(rows, data):
    values, weights = np.array(rows, dtype=float).T
    split = data.draw(st.integers(1, len(rows) - 1))
    first, second = (
        Spread.from_values(values[part], weights[part], weights[part])
        for part in (slice(split), slice(split, None))
    )
    merged = first + second
    repeated = np.repeat(values, weights.astype(int))
    assert_allclose(merged.sd, repeated.std(), atol=1e-12)
    assert merged.compute_quartiles() == Spread.from_values(repeated, None, None).compute_quartiles()


def test_saved_model_has_no_row_values(tmp_path):
    generator = np.random.default_rng(0)
    frame = FRAME.assign(
        weight=generator.normal(70, 10, len(FRAME)),
        height=generator.normal(170, 10, len(FRAME)),
        name=[f"Person{index}, {'Mrs' if index % 3 else 'Mr'}" for index in FRAME.index],
    )
    formula = "y ~ pd.cut(weight, [0, 65, 75, 200]) + I(height > 170) + I(name.str.contains('Mrs') * x)"
    result = ls.Logit(formula, frame).fit()
    result.save(path := tmp_path / "model.json")
    text = path.read_text()
    assert "Person" not in text
    assert not any(repr(value)[:12] in text for value in [*frame.weight, *frame.height])
    loaded_paragraphs = ls.load(path).interpret().split("\n")
    assert len(loaded_paragraphs) > 3
    assert all(paragraph in result.interpret() for paragraph in loaded_paragraphs)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("y", {"freq_weights": "w"}),
        ("y", {"sampling_weights": "sw"}),
        ("k", {"trials": "n"}),
        ("k", {"trials": "n", "freq_weights": "w", "sampling_weights": "sw"}),
    ],
)
def test_standard_deviation_step_is_the_same_in_frames_and_tables(outcome, options):
    result = ls.Logit(f"{outcome} ~ z + age", DATA, **options).fit()
    table = result.odds_ratio_table(per="sd").to_frame()
    assert_allclose(table.odds_ratio, result.odds_ratios(per="sd").odds_ratio)
