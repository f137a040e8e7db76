"""Partitions whose dtypes or categories differ."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import logitstat as ls

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.usefixtures("threaded_scheduler")


def join_partitions(*partitions):
    """Return a Dask frame that declares the dtypes of its first partition."""
    with dask.config.set({"dataframe.convert-string": False}):  # or Dask turns all objects into text
        return dd.from_map(partitions.__getitem__, range(len(partitions)), meta=partitions[0].iloc[:0])


def assert_params_equal(actual, expected):
    pd.testing.assert_series_equal(actual.params, expected.params, rtol=1e-8)
    pd.testing.assert_series_equal(actual.bse, expected.bse, rtol=1e-8)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("name", "dtypes", "common_dtype", "formula"),
    [
        ("w", ["int64", "float64"], "float64", "y ~ C(w) + center(w * x)"),
        ("w", ["int8", "Int64"], "int64", "y ~ C(w)"),
        ("w", ["int64", object], "int64", "y ~ C(w)"),
        ("y", ["bool", "int64"], "int64", "y ~ x"),
        ("y", ["bool", object], "int64", "x ~ y"),
        ("y", ["bool", "boolean"], "bool", "x ~ y"),
        ("grp", ["str", "category"], "str", "y ~ grp"),
        ("grp", [object, "string[pyarrow]"], "str", "y ~ grp"),
    ],
)
def test_compatible_dtypes_give_the_in_memory_fit(clean_data, step, name, dtypes, common_dtype, formula):
    partitions = [clean_data[:100].astype({name: dtypes[0]}), clean_data[100:].astype({name: dtypes[1]})]
    model = ls.Logit if formula.startswith("y") else ls.OLS
    actual = model(formula, join_partitions(*partitions[::step])).fit()
    assert_params_equal(actual, model(formula, clean_data.astype({name: common_dtype})).fit())


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("term", ["grp", "grp.fillna('unknown')", "C(w)", "w.fillna(0)"])
def test_all_missing_partition_takes_the_type_of_the_others(clean_data, step, term):
    partitions = [clean_data[:40].assign(grp=np.nan, w=np.nan), clean_data[40:]]
    data = clean_data.assign(grp=clean_data.grp[40:], w=clean_data.w[40:])
    actual = ls.Logit(f"y ~ {term}", join_partitions(*partitions[::step])).fit()
    assert_params_equal(actual, ls.Logit(f"y ~ {term}", data).fit())


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [("y ~ o", {}), ("o ~ x", {}), ("y ~ I(o == 1)", {}), ("y ~ x", {"clusters": "o"})],
)
def test_numbers_and_text_raise_an_error_that_names_the_column(clean_data, formula, keywords):
    ddf = join_partitions(clean_data[:100], clean_data[100:].astype({"o": str}))
    with pytest.raises(ls.DataError, match="partitions of o have incompatible types"):
        ls.MNLogit(formula, ddf, **keywords).fit()


def test_long_identifiers_are_never_cast_to_float(clean_data):
    data = clean_data.assign(cl=clean_data.cl + 10**17)
    expected = ls.Logit("y ~ x", clean_data, clusters="cl").fit()
    decimals = data[100:].assign(cl=data.cl.map(Decimal))
    assert_params_equal(
        ls.Logit("y ~ x", join_partitions(data[:100], decimals), clusters="cl").fit(), expected
    )
    with pytest.raises(ls.DataError, match=r"partitions of cl .* float64 cannot represent"):
        ls.Logit("y ~ x", join_partitions(data[:100], data[100:].astype({"cl": float})), clusters="cl").fit()


@pytest.mark.parametrize("is_ascending", [True, False])
@pytest.mark.parametrize("is_ordered", [True, False])
def test_unknown_categories_have_the_in_memory_order(clean_data, is_ascending, is_ordered):
    data = clean_data.sort_values(["o", "grp"], ascending=is_ascending, ignore_index=True)
    dtypes = dict.fromkeys(["o", "grp"], pd.CategoricalDtype(ordered=is_ordered))
    actual = ls.OrderedLogit("o ~ x + grp", dd.from_pandas(data, npartitions=15).astype(dtypes)).fit()
    assert_params_equal(actual, ls.OrderedLogit("o ~ x + grp", data.astype(dtypes)).fit())


def test_declared_order_is_kept_if_one_partition_has_every_category(clean_data):
    labels = ["low", "mid", "high", "top"]
    data = clean_data.assign(grade=pd.Categorical.from_codes(clean_data.o, labels, ordered=True)).sort_values(
        "o"
    )
    last = data[-10:].assign(grade=data.grade[-10:].cat.remove_unused_categories())
    actual = ls.OrderedLogit("grade ~ x", join_partitions(last, data[:-10])).fit()
    assert_params_equal(actual, ls.OrderedLogit("grade ~ x", data).fit())


def test_unknown_text_categories_require_an_order(clean_data):
    labels = ["low", "mid", "high", "top"]
    data = clean_data.assign(grade=np.take(labels, clean_data.o)).sort_values("o", ignore_index=True)
    ddf = dd.from_pandas(data, npartitions=8).astype({"grade": pd.CategoricalDtype(ordered=True)})
    with pytest.raises(ls.DataError, match="order="):
        ls.OrderedLogit("grade ~ x", ddf).fit()
    assert_params_equal(*(ls.OrderedLogit("grade ~ x", source, order=labels).fit() for source in (ddf, data)))


def test_conflicting_category_orders_raise(clean_data):
    partitions = [
        clean_data.astype({"o": pd.CategoricalDtype(order, True)}) for order in ([0, 1, 2, 3], [3, 2, 1, 0])
    ]
    with pytest.raises(ls.DataError, match="partitions of o have different ordered categories"):
        ls.OrderedLogit("o ~ x", join_partitions(*partitions)).fit()
