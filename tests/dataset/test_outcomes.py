"""Outcome columns give the fit of a clean 0/1 column, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

from logitstat import DataError, Logit, MNLogit, OrderedLogit

R_SLOPE, R_STD_ERROR = 0.6247086, 0.1544326  # glm(y ~ x, binomial) on cases/ordinary.csv


def assert_matches_r(result):
    assert (result.params["x"], result.bse["x"]) == pytest.approx((R_SLOPE, R_STD_ERROR), abs=1e-7)


@pytest.mark.parametrize(
    ("non_event", "event"),
    [(False, True), ("no", "yes"), ("N", "Y"), ("f", "T"), ("FALSE", "true"), (0.0, 1.0), ("0", "1")],
)
def test_conventional_labels_select_the_event(clean_data, non_event, event):
    result = Logit("y ~ x", clean_data.assign(y=clean_data.y.map({0: non_event, 1: event}))).fit()
    assert_matches_r(result)
    assert f"y = {1 if isinstance(event, float) else event}, in 102 of 200" in str(result.summary())
    assert set(result.classify()) == {non_event, event}


def test_spelling_variants_of_yes_and_no_are_merged(clean_data):
    labels = np.where(
        clean_data.y == 1, np.resize(["Yes", "yes", " YES"], 200), np.resize(["No ", "no"], 200)
    )
    assert_matches_r(Logit("y ~ x", clean_data.assign(y=labels)).fit())


def test_outcome_can_be_an_expression(clean_data):
    assert_matches_r(Logit("I(rate <= 12) ~ x", clean_data.assign(rate=13 - clean_data.y)).fit())


def test_category_order_does_not_override_yes_and_no(clean_data):
    labels = pd.Categorical.from_codes(1 - clean_data.y, ["yes", "no"])
    assert_matches_r(Logit("y ~ x", clean_data.assign(y=labels)).fit())


def test_event_argument_reverses_the_sign(clean_data):
    assert Logit("y ~ x", clean_data, event=0).fit().params["x"] == pytest.approx(-R_SLOPE, abs=1e-7)


@pytest.mark.parametrize(("non_event", "event"), [(1, 2), ("control", "case"), (-1, 1)])
def test_other_labels_require_the_event_argument(clean_data, non_event, event):
    data = clean_data.assign(y=clean_data.y.map({0: non_event, 1: event}))
    with pytest.raises(DataError, match="event="):
        Logit("y ~ x", data)
    assert_matches_r(Logit("y ~ x", data, event=event).fit())
    with pytest.raises(DataError, match="Choose from"):
        Logit("y ~ x", data, event="neither")


@pytest.mark.parametrize(
    ("y", "trials", "message"),
    [
        (np.resize([0, 1, 2], 200), None, r"0 \(67 rows\), 1 \(67 rows\), 2 \(66 rows\)"),
        (np.ones(200, dtype=int), None, r"has 1: 1 \(200 rows\)"),
        (np.full(200, np.nan), None, r"No rows are left.*y \(200\)"),
        (np.linspace(0, 1, 200), None, "proportions"),
        (np.resize([0, 0.5, 1], 200), None, "trials="),
        (np.resize([0, 0.5, 1], 200), "w", "whole numbers"),
        (np.resize([0, 1.0001], 200), "w", "whole numbers"),
        (np.full(200, 3), "w", "cannot exceed w"),
    ],
)
def test_invalid_outcome_raises(clean_data, y, trials, message):
    with pytest.raises(DataError, match=message):
        Logit("y ~ x", clean_data.assign(y=y), trials=trials)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_proportion_times_trials_equals_the_counts(dtype):
    data = pd.DataFrame({"k": [7, 14, 28, 55, 100], "n": 100, "x": range(5)})
    data["p"] = (data.k / data.n).astype(dtype)
    result, expected = (Logit(f"{outcome} ~ x", data, trials="n").fit() for outcome in ("I(p * n)", "k"))
    assert (result.llf, *result.params) == (expected.llf, *expected.params)


@pytest.mark.parametrize("kept_class", [0, 1])
def test_error_names_the_column_that_removed_a_class(clean_data, kept_class):
    data = clean_data.assign(
        cause=clean_data.z.where(clean_data.y == kept_class), x=clean_data.x.mask(clean_data.index < 9)
    )
    row_count = (clean_data.y != kept_class).sum()
    with pytest.raises(
        DataError, match=f"y = {1 - kept_class} was dropped: cause is missing in {row_count} rows, x"
    ):
        Logit("y ~ x + cause", data)


def test_error_names_the_weights_that_removed_a_class(clean_data):
    with pytest.raises(DataError, match="y = 1 was dropped: w is 0 in 102 rows"):
        Logit("y ~ x", clean_data.assign(w=1 - clean_data.y), freq_weights="w")


def test_error_names_the_column_that_removed_all_events_from_trials():
    data = {"k": [0, 0, 2], "n": [4, 4, 4], "dose": [1, 2, None]}
    with pytest.raises(DataError, match="an event was dropped: dose is missing in 1 row"):
        Logit("k ~ dose", data, trials="n")


@pytest.mark.parametrize("model_class", [MNLogit, OrderedLogit])
def test_note_reports_one_removed_class_of_several(clean_data, model_class):
    data = clean_data.assign(grade=np.arange(200) % 4)
    result = model_class("grade ~ x", data.assign(x=data.x.mask(data.grade == 2))).fit()
    assert any("grade = 2 was dropped: x is missing in 50 rows" in note for note in result.notes)
