"""A Dask frame gives the in-memory result."""

import copy
import itertools
import os
import pickle
import signal
import time

import numpy as np
import pandas as pd
import pytest

import logitstat as ls

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")

CLUSTER_OPTIONS = {"cov_type": "cluster", "cov_kwds": {"groups": "clinic"}}
PARTITION_SIZE = 2000


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def split_unevenly(data):
    """Return uneven partitions, of which one is empty and one has no complete row."""
    edges = [0, 1, 1, 2000, 5000, 7000, 9000, len(data)]
    return dd.from_map(lambda start, stop: data.iloc[start:stop], edges[:-1], edges[1:], meta=data.iloc[:0])


def split_and_log_reads(data, log_path):
    """Return partitions that append one byte to `log_path` whenever one is read."""

    def read_partition(start):
        with log_path.open("ab") as file:
            file.write(b".")
        return data.iloc[start : start + PARTITION_SIZE]

    return dd.from_map(read_partition, range(0, len(data), PARTITION_SIZE), meta=data.iloc[:0])


def wait_until(predicate, timeout=10.0):
    deadline = time.monotonic() + timeout
    while not predicate() and time.monotonic() < deadline:
        time.sleep(0.1)
    return predicate()


def assert_results_equal(actual, expected):
    for name in ("params", "bse", "pvalues", "llf", "llnull", "nobs", "df_model"):
        tolerance = 1e-5 if name == "pvalues" else 1e-8  # a tail probability magnifies relative error
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), tolerance, err_msg=name)
    assert str(actual.summary()) == str(expected.summary())


@pytest.mark.parametrize(
    ("model", "formula", "keywords", "options"),
    [
        (ls.Logit, "y ~ x * g + year + I(year**2)", {}, {}),
        (ls.Logit, "y ~ center(x) + poly(year, 2) + g", {"freq_weights": "w"}, {"cov_type": "HC3"}),
        (
            ls.Logit,
            "y ~ bs(x, knots=[0]) + g",
            {"sampling_weights": "w", "offset": "year / 100"},
            CLUSTER_OPTIONS,
        ),
        (ls.Probit, "y ~ ns(x, knots=[-1, 1]) + rcs(year, [2003, 2010, 2016])", {"clusters": "clinic"}, {}),
        (ls.Poisson, "o ~ x + g", {"freq_weights": "w"}, {}),
        (ls.MNLogit, "o ~ x + g", {}, {"cov_type": "HC1"}),
        (ls.OrderedLogit, "o ~ standardize(x) + g", {"freq_weights": "w"}, CLUSTER_OPTIONS),
        (ls.OLS, "v ~ x + g + year", {}, CLUSTER_OPTIONS),
    ],
)
def test_fit_on_worker_processes_equals_in_memory_fit(client, frame, model, formula, keywords, options):
    actual = model(formula, split_unevenly(frame), **keywords).fit(disp=0, **options)
    assert_results_equal(actual, model(formula, frame, **keywords).fit(**options))


def test_aliasing_and_separation_are_detected(client, frame):
    results = []
    for data in (split_unevenly(frame), frame):
        with pytest.warns((ls.SeparationWarning, ls.CollinearityWarning)):
            results.append(ls.Logit("y ~ x + twice + rare", data).fit(disp=0))
    assert_results_equal(*results)
    assert (results[0].aliased, results[0].separated) == (["twice"], ["rare[T.True]"])


@pytest.mark.parametrize("max_cache_bytes", [500e6, 1])
def test_fit_recovers_from_worker_termination(client, frame, tmp_path, monkeypatch, max_cache_bytes):
    pass_indices, worker_ids = itertools.count(), set(client.run(os.getpid).values())

    def kill_worker_during_fit():
        if next(pass_indices) == 5:
            os.kill(min(worker_ids), signal.SIGKILL)

    monkeypatch.setattr("logitstat.sources.scheduler.begin_pass", kill_worker_during_fit)
    monkeypatch.setattr("logitstat.sources.scheduler.MAX_CACHE_BYTES", max_cache_bytes)
    actual = ls.Logit("y ~ x + g", split_and_log_reads(frame, tmp_path / "reads")).fit(disp=0)
    assert_results_equal(actual, ls.Logit("y ~ x + g", frame).fit())
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != worker_ids


def test_cached_partitions_are_read_once_and_released(client, frame, tmp_path):
    ddf = split_and_log_reads(frame, tmp_path / "reads")
    result = ls.Logit("y ~ x + g", ddf).fit(disp=0)
    assert result.iterations > 1
    assert (tmp_path / "reads").stat().st_size == ddf.npartitions
    assert wait_until(lambda: not client.futures)  # the client releases them on its own thread


def test_post_estimation_equals_in_memory_result(threaded_scheduler, frame, tmp_path):
    ddf = split_unevenly(frame)
    actual, expected = (ls.Logit("y ~ x + g + year", data).fit() for data in (ddf, frame))
    pd.testing.assert_frame_equal(actual.anova(), expected.anova(), rtol=1e-7)
    pd.testing.assert_series_equal(actual.predict(ddf).compute(), expected.predict(frame), rtol=1e-8)
    pd.testing.assert_series_equal(actual.predict().compute(), expected.predict(), rtol=1e-8)
    np.testing.assert_allclose(actual.predict_interval(ddf).compute(), expected.predict_interval(frame), 1e-7)
    assert "times the odds" in actual.interpret()
    actual.save(tmp_path / "model.json")
    assert ls.load(tmp_path / "model.json").predict(frame).equals(actual.predict(frame))


@pytest.mark.parametrize("keywords", [{}, {"clusters": "clinic"}])
def test_selection_keeps_the_rows_and_clusters_of_the_full_model(threaded_scheduler, frame, keywords):
    data = frame.assign(noise=frame.noise.mask(frame.clinic == "7"))
    actual, expected = (
        ls.Logit("y ~ x + g + w + poly(noise, 2)", source, **keywords).select("bic")
        for source in (split_unevenly(data), data)
    )
    assert actual.model.formula == "y ~ x + g"
    assert_results_equal(actual, expected)
    assert_results_equal(actual.model.fit(), expected.model.fit())


def test_clusters_are_counted_before_rows_are_dropped(threaded_scheduler, frame):
    data = frame.assign(x=frame.x.mask(frame.clinic == "7"), w=frame.w.mask(frame.clinic == "8", 0))
    models = [
        ls.Logit("y ~ x", source, sampling_weights="w", clusters="clinic")
        for source in (split_unevenly(data), data)
    ]
    for model in models:
        clusters = model._read_dataset().clusters
        assert (clusters.cluster_count, clusters.input_cluster_count) == (48, 50)
    assert_results_equal(*(model.fit() for model in models))


@pytest.mark.parametrize("dtype", ["int64", "Int64", "uint64", "str"])
def test_long_cluster_identifiers_stay_distinct(threaded_scheduler, frame, dtype):
    identifiers = (frame.clinic.astype("int64") + 10**17).astype(dtype)
    if dtype == "Int64":
        identifiers = identifiers.mask(frame.x.isna())
    actual = ls.Logit("y ~ x", split_unevenly(frame.assign(clinic=identifiers)), clusters="clinic").fit()
    assert_results_equal(actual, ls.Logit("y ~ x", frame, clusters="clinic").fit())


def test_only_used_columns_are_read(threaded_scheduler, frame):
    requested_columns = []

    def read_partition(start, columns=None):
        requested_columns.append(columns)
        return frame.iloc[start : start + PARTITION_SIZE][columns or list(frame)]

    ddf = dd.from_map(read_partition, range(0, len(frame), PARTITION_SIZE), meta=frame.iloc[:0])
    result = ls.Logit("y ~ x + g", ddf).fit()
    assert set(map(frozenset, requested_columns)) == {frozenset({"y", "x", "g"})}
    # One pass for the design, one for the rank and one for each step, plus four sampled partitions.
    assert len(requested_columns) <= (2 + result.iterations) * ddf.npartitions + 4


@pytest.mark.parametrize("source", ["pandas", "parquet"])
def test_pickled_result_keeps_only_used_columns(threaded_scheduler, frame, tmp_path, source):
    ddf = dd.from_pandas(frame, npartitions=3)
    if source == "parquet":
        ddf.to_parquet(tmp_path)
        ddf = dd.read_parquet(tmp_path)
    result = ls.Logit("y ~ x + g + noise", ddf, clusters="clinic").select("bic")
    serialized = pickle.dumps(result)
    assert b"SECRET" not in serialized
    restored = pickle.loads(pickle.dumps(pickle.loads(serialized)))
    pd.testing.assert_frame_equal(restored.anova(), result.anova())
    pd.testing.assert_series_equal(restored.predict().compute(), result.predict().compute())


@pytest.mark.parametrize("source", ["csv", "persist", "map_partitions", "filter", "closure"])
def test_pickled_result_omits_a_task_graph_with_other_columns(threaded_scheduler, frame, tmp_path, source):
    frame.to_csv(tmp_path / "data.csv")
    ddf = dd.from_pandas(frame, npartitions=3)
    sources = {
        "csv": dd.read_csv(tmp_path / "data.csv"),
        "persist": ddf.persist(),
        "map_partitions": ddf.map_partitions(pd.DataFrame.copy),
        "filter": ddf[ddf.unused != ""],
        "closure": split_unevenly(frame),
    }
    result = ls.Logit("y ~ x + g", sources[source]).fit()
    serialized = pickle.dumps(result)
    assert b"SECRET" not in serialized
    restored = pickle.loads(serialized)
    assert str(restored.summary()) == str(result.summary())
    assert restored.predict(frame).equals(result.predict(frame))
    with pytest.raises(ls.DataError, match="not pickled"):
        restored.predict()
    assert len(copy.deepcopy(result).predict().compute()) == result.nobs


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda ddf: ls.Logit("y ~ bs(x, df=5)", ddf).fit(), r"knots=\[10"),
        (lambda ddf: ls.Logit("y ~ ns(x, df=3)", ddf).fit(), r"knots=\[10"),
        (lambda ddf: ls.Logit("y ~ rcs(x, 4)", ddf).fit(), r"knots=\[10"),
        (lambda ddf: ls.Logit("y ~ I(x - x.mean())", ddf).fit(), r"center\(x\)"),
        (lambda ddf: ls.Logit("y ~ x", ddf, freq_weights=np.ones(3)), "must name a column"),
        (lambda ddf: ls.ConditionalLogit("y ~ x", ddf, groups="clinic"), "compute"),
        (lambda ddf: ls.Logit("y ~ x", ddf).fit().influence(), "in memory"),
        (lambda ddf: ls.Logit("y ~ x", ddf).cross_validate(), "in memory"),
    ],
)
def test_operation_that_requires_all_rows_raises(threaded_scheduler, frame, operation, message):
    with pytest.raises(ls.DataError, match=message):
        operation(split_unevenly(frame))
