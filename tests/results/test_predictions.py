"""The containers, row labels and warnings of per-row output."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import logitstat as ls
from logitstat.errors import PredictionRangeWarning


@pytest.fixture
def shuffled_frame(clean_data):
    return clean_data.sample(frac=1, random_state=0)


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_array_input_gives_array_output(shuffled_frame, convert):
    X, y = np.c_[np.ones(200), shuffled_frame.x], shuffled_frame.y
    result = ls.Logit(y, X).fit()
    probabilities, classes = result.predict(convert(X)), result.classify(convert(X))
    assert type(probabilities) is type(classes) is np.ndarray
    assert_allclose(probabilities, expit(X @ result.params))
    assert (classes == (probabilities >= 0.5)).all()
    assert ls.evaluate(y, probabilities).auc == result.evaluate(X, y=y).auc == result.evaluate().auc


def test_multiclass_array_output_has_column_for_each_class(shuffled_frame):
    X, y = np.c_[np.ones(200), shuffled_frame.x], shuffled_frame.age % 3
    result = ls.MNLogit(y, X).fit()
    assert_allclose(result.predict(X), result.predict())
    assert ls.evaluate(y, result.predict(X)).log_loss == pytest.approx(-result.llf / 200)


@pytest.mark.parametrize("library", ["dict", "records", "polars", "pyarrow"])
@pytest.mark.parametrize("model_class", [ls.Logit, ls.MNLogit])
def test_generated_index_is_not_used_to_align(shuffled_frame, library, model_class):
    data, y = (
        shuffled_frame[["x", "y"]].to_dict("records" if library == "records" else "list"),
        shuffled_frame.y,
    )
    if library in ("polars", "pyarrow"):
        module = pytest.importorskip(library)
        data = module.DataFrame(data) if library == "polars" else module.table(data)
    result = model_class("y ~ x", data).fit()
    expected = pytest.approx(result.evaluate().auc)
    for output in (result.predict(data), result.predict(), result.evaluate(data).predictions):
        assert ls.evaluate(y, output).auc == expected
        assert ls.evaluate(y, pickle.loads(pickle.dumps(output.round(12)))).auc == expected
        p = output if output.ndim == 1 else output[1]
        assert ls.compare_scores(y, pd.DataFrame({"a": p, "b": 1 - p})).to_frame().loc["a", "auc"] == expected


def test_predictions_for_pandas_frame_are_aligned_by_label(clean_data, shuffled_frame):
    result = ls.Logit("y ~ x", clean_data).fit()
    assert ls.evaluate(shuffled_frame.y, result.predict(clean_data)).auc == result.evaluate().auc


@pytest.mark.parametrize("method", ["predict", "classify", "predict_interval"])
@pytest.mark.parametrize(
    ("build_model", "message"),
    [
        (lambda data: ls.Binomial("y ~ x", data, link="identity"), "identity link .* in 2 rows"),
        (lambda data: ls.Binomial("y ~ x", data, link="log"), "log link .* in 1 row"),
        (lambda data: ls.Poisson("y ~ x", data), "log link .* in 1 row"),
    ],
)
def test_probability_outside_unit_interval_is_nan_with_warning(clean_data, method, build_model, message):
    predict = getattr(build_model(clean_data).fit(), method)
    with pytest.warns(PredictionRangeWarning, match=message) as records:
        output = pd.DataFrame(predict({"x": [0, 50, np.nan, -50]}))
    assert [record.filename for record in records] == [__file__]
    assert output.iloc[:3, 0].isna().tolist() == [False, True, True]
    assert len(predict({"x": [0, np.nan]})) == 2  # a missing input gives no warning
