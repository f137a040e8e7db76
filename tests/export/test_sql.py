"""Exported SQL equals `predict` when a database runs it."""

import sqlite3
import warnings
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import logitstat as ls

TEXT = 'it\'s "quoted"; -- \\'
FORMULAS = [
    "y ~ x + k + g + flag + C(code)",
    "y ~ x * g + k:flag + g:flag",
    "y ~ C(g, Sum) * C(code, Helmert) + x:k",
    "y ~ 0 + g:x",
    "y ~ ns(x, df=4) * g + bs(k, df=5)",
    "y ~ rcs(x, 4) + cr(k, df=3) + poly(x, 2):k",
    "y ~ poly(x, 3, raw=True) + standardize(k) + center(x):g",
    "y ~ impute_median(nullable) + clip_quantiles(x, 0.1, 0.9) + np.log1p(clip_quantiles(impute_median(k)))",
    "y ~ encode_woe(nullable, special_values=[2]) + encode_woe(g) + encode_woe(flag)",
    "y ~ encode_woe(code, categorical=True)",
    "y ~ encode_woe(single, edges=[0.7]) + encode_woe(g == 'a') + encode_woe(x > 0) * k",
    "y ~ np.log(k + 1) + I(x**2) + I(k / 2 - (x - 1) * 3) + np.sqrt(abs(x)) + np.maximum(x, 1)",
    "y ~ I(x > 0.5) + np.where(k >= 3, 1, x) + g.isin(['a', 'z']) + I((x < 0) | ~(k == 2))",
    "y ~ nullable.fillna(0) + nullable.isna() + I(nullable.notna() & (nullable != 2))",
    "y ~ x.clip(upper=1) + k.between(2, 4)",
    "y ~ pd.cut(k, [-1, 2, 5, 20]) + pd.cut(x, [-np.inf, 0, np.inf], right=False)",
    "y ~ code.map({1: 0.5, 2: 1, 3: 4})",
    "y ~ encode_woe(x / k, edges=[-1, 1]) + encode_woe(np.log(x), edges=[-1, 0]) + encode_woe(I(x**0.5))",
    "y ~ np.where(k > 0, x / k, 0) + np.where(x <= 0, 0, np.log(x))",
    "y ~ g * C(partial)",
    "y ~ `odd \"name's` + g.fillna('a')",
]


def simulate_rows(row_count, seed):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": generator.normal(size=row_count).round(1),
            "k": generator.integers(0, 10, row_count),
            "g": generator.choice(["a", "b", TEXT], row_count),
            "flag": generator.random(row_count) < 0.4,
            "code": generator.integers(1, 4, row_count),
            "nullable": generator.choice([0, 1, 2, 3.5, np.nan], row_count),
            "single": (generator.integers(0, 10, row_count) / 10).astype("float32"),
            "odd \"name's": generator.normal(size=row_count),
        }
    )
    frame["partial"] = (frame.k > 4) & (frame.g != "b")
    log_odds = frame.x + frame.k / 8 + frame.nullable.fillna(-2) / 3 + frame.flag + frame.code / 2 - 2
    return frame.assign(y=generator.logistic(size=row_count) < log_odds + (frame.g == "a") + frame.single)


@pytest.fixture(scope="module")
def training_rows():
    return simulate_rows(1500, 0)


@pytest.fixture(scope="module")
def new_rows():
    """Rows at the bin edges, with NULLs, blanks, unseen levels, an empty cell, and values out of range."""
    frame = simulate_rows(400, 1).drop(columns="y").astype({"k": "Int64", "code": "Int64", "flag": "boolean"})
    frame["partial"] = frame.k > 4
    for index, name in enumerate(frame.columns.drop("partial")):
        frame.loc[index, name] = None
    frame.loc[20:22, "g"], frame.loc[23, "code"] = ["z", "A", " "], 7
    frame.loc[24:26, "x"], frame.loc[27, "k"] = [-9.0, 12.0, 5000.0], 25
    return frame.assign(row=frame.index)


def run_sqlite(query, frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("applicants", connection, index=False)
        return pd.read_sql(query, connection)


def run_duckdb(query, frame):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("applicants", frame)
        return connection.sql(query).df()


def assert_sql_matches(model, frame, **expected):
    for dialect, run_query in (("sqlite", run_sqlite), ("duckdb", run_duckdb)):
        for query in {model.export_sql(), model.export_sql(dialect=dialect)}:
            actual = run_query(query, frame).sort_values("row")
            assert actual.columns.tolist() == [*frame.columns, *expected]
            for name, values in expected.items():
                np.testing.assert_allclose(actual[name].astype(float), values, rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
def test_model_sql_equals_predict(training_rows, new_rows, formula):
    with warnings.catch_warnings(action="ignore", category=ls.CollinearityWarning):
        result = ls.Logit(formula, training_rows).fit()
        assert_sql_matches(result, new_rows, probability=result.predict(new_rows, unseen="nan"))


@pytest.mark.parametrize("link", ["cloglog", "log", "identity"])
def test_sql_equals_predict_for_other_links(training_rows, new_rows, link):
    result = ls.Binomial("y ~ k + code", training_rows, link).fit()
    with warnings.catch_warnings(action="ignore", category=ls.PredictionRangeWarning):
        assert_sql_matches(result, new_rows, probability=result.predict(new_rows))


def test_sql_equals_predict_for_counts_with_an_offset(training_rows, new_rows):
    result = ls.Poisson("k ~ g", training_rows, offset="np.log(code)").fit()
    assert_sql_matches(result, new_rows, prediction=result.predict(new_rows, unseen="nan"))


@pytest.mark.parametrize("round_points", [False, True])
def test_scorecard_sql_equals_predict(training_rows, new_rows, round_points):
    custom_model = ls.Logit("y ~ encode_woe(x) + g + pd.cut(k, [-1, 4, 20]) + flag", training_rows).fit()
    for card in (
        ls.fit_scorecard("y ~ . - code + C(code)", training_rows, min_iv=0, round_points=round_points),
        custom_model.build_scorecard(round_points=round_points),
    ):
        with pytest.warns(ls.UnseenValueWarning):
            assert_sql_matches(
                card, new_rows, probability=card.predict(new_rows), points=card.predict_points(new_rows)
            )


@pytest.mark.parametrize("term", ["I(x / k > 0.2)", "np.clip(x / (k + 0), -1, 1)", "encode_woe(abs(x / k))"])
def test_division_by_zero_inside_a_term_gives_null(training_rows, term):
    result = ls.Logit(f"y ~ {term}", training_rows.query("x != 0 or k != 0")).fit()
    frame = pd.DataFrame({"x": [1.0, -1.0, 0.0, 1.0, -1.0], "k": [0, 0, 0, 2, 3], "row": range(5)})
    assert_sql_matches(result, frame, probability=[np.nan] * 3 + result.predict(frame[3:]).tolist())


def test_table_name_stays_an_identifier(training_rows):
    query = ls.Logit("y ~ x", training_rows).fit().export_sql('risk.a"; --', "postgres")
    assert query.endswith('FROM "risk"."a""; --" AS t')


@pytest.mark.parametrize("term", ["double(x)", "cc(x, df=3)", "g.str.len()", "I(k % 2)", "I(single > 0.7)"])
def test_term_without_sql_is_named(training_rows, term):
    result = ls.Logit(f"y ~ {term}", training_rows, variables={"double": lambda x: 2 * x}).fit()
    with pytest.raises(ls.DataError, match="has no SQL form") as error:
        result.export_sql()
    assert str(error.value).startswith(term)


def test_unsupported_models_are_rejected(training_rows):
    for model, message in (
        (ls.Probit("y ~ x", training_rows), "probit link"),
        (ls.MNLogit("code ~ x", training_rows), "MNLogit"),
    ):
        with pytest.raises(ls.DataError, match=message):
            model.fit().export_sql()
