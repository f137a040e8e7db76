"""A call leaves the global state of the process unchanged."""

import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import logitstat as ls
from logitstat.errors import MissingExtraError
from logitstat.families.glm import GLMFamily
from logitstat.utils.blas import limit_blas_threads
from logitstat.utils.imports import import_optional

TIMEOUT = 60  # seconds


@pytest.fixture(scope="module")
def large_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80_000, 8))).add_prefix("x")
    return frame.assign(
        y=frame.x0 + rng.logistic(size=len(frame)) > 0, g=rng.choice(list("abcdef"), len(frame))
    )


@pytest.fixture
def two_blas_threads():
    """Set the count from a thread that then exits, so that no live thread controls OpenBLAS."""
    controller = ThreadpoolController().select(user_api="blas")
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(controller.limit, limits=2).result()
    assert get_blas_thread_counts() == {2}
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits).result()


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def get_global_state():
    return get_blas_thread_counts(), np.geterr(), list(warnings.filters), threading.active_count()


@pytest.mark.usefixtures("two_blas_threads")
@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_overlapping_blas_limits_restore_thread_count(exit_order):
    with ThreadPoolExecutor(1) as first_thread, ThreadPoolExecutor(1) as second_thread:
        threads, limits = (first_thread, second_thread), (limit_blas_threads(), limit_blas_threads())
        for thread, limit in zip(threads, limits, strict=True):
            thread.submit(limit.__enter__).result(TIMEOUT)
        assert get_blas_thread_counts() == {1}
        for index in exit_order:
            threads[index].submit(limits[index].__exit__, None, None, None).result(TIMEOUT)
        assert get_blas_thread_counts() == {2}
        with threadpool_limits(1):  # no other thread still controls the count
            assert get_blas_thread_counts() == {1}


@pytest.mark.usefixtures("two_blas_threads")
def test_blas_limit_does_not_restore_count_set_by_another_thread():
    with ThreadPoolExecutor(1) as thread:
        limit = limit_blas_threads()
        with threadpool_limits(3):
            thread.submit(limit.__enter__).result(TIMEOUT)
        thread.submit(limit.__exit__, None, None, None).result(TIMEOUT)
    assert get_blas_thread_counts() == {2}


@pytest.mark.usefixtures("two_blas_threads")
def test_concurrent_fits_match_serial_fits_and_restore_state(large_frame):
    def fit_formula(formula):
        return ls.Logit(formula, large_frame).fit()

    formulas = [f"y ~ . - x{index}" for index in range(6)]
    serial_results = list(map(fit_formula, formulas))
    initial_state = get_global_state()
    with ThreadPoolExecutor(3) as pool:
        concurrent_results = list(pool.map(fit_formula, formulas))
    assert get_global_state() == initial_state
    for actual, expected in zip(concurrent_results, serial_results, strict=True):
        # BLAS can briefly use two threads when another fit returns, which changes the summation order.
        assert_allclose([actual.params, actual.bse], [expected.params, expected.bse], rtol=1e-11, atol=1e-14)


@pytest.mark.usefixtures("two_blas_threads")
def test_dask_fit_and_prediction_restore_blas_thread_count(large_frame):
    lazy_frame = pytest.importorskip("dask.dataframe").from_pandas(large_frame, npartitions=6)
    ls.Logit("y ~ x0 + x1", lazy_frame).fit().predict(lazy_frame).compute()
    assert get_blas_thread_counts() == {2}


@pytest.mark.usefixtures("two_blas_threads")
@pytest.mark.parametrize("exception_type", [KeyboardInterrupt, MemoryError])
def test_interrupted_fit_restores_state(large_frame, monkeypatch, exception_type):
    model, calls, evaluate_likelihood = ls.Logit("y ~ .", large_frame), [], GLMFamily.evaluate_likelihood
    model.fit()

    def evaluate_or_raise(family, block, *args, **kwargs):
        if threading.current_thread() is threading.main_thread() and len(block) > 10_000:
            calls.append(len(block))
            if len(calls) == 2:
                raise exception_type
        return evaluate_likelihood(family, block, *args, **kwargs)

    monkeypatch.setattr(GLMFamily, "evaluate_likelihood", evaluate_or_raise)
    with np.errstate(all="raise"):
        initial_state = get_global_state()
        with pytest.raises(exception_type):
            model.fit()
        assert get_global_state() == initial_state


def test_numpy_error_settings_do_not_affect_fit(load_case):
    with np.errstate(all="raise"):
        result = ls.Logit("y ~ a + b", load_case("heavy_tails")).fit()
        assert "Intercept" in str(result.summary())
        assert len(result.predict()) == len(result.resid_dev) == 30


def test_warning_is_attributed_to_calling_file(clean_data):
    with pytest.warns(ls.CollinearityWarning) as records:
        ls.Logit("y ~ x + I(-x)", clean_data).fit()
    assert records[0].filename == __file__


def test_optional_dependencies_are_not_imported_with_package():
    script = "import sys, logitstat; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    module_names = set(output.split())
    assert "logitstat.models" in module_names
    assert not module_names & {
        "matplotlib",
        "dask",
        "sklearn",
        "docx",
        "polars",
        "scipy.stats",
        "scipy.optimize",
    }


@pytest.mark.parametrize(
    ("module_name", "distribution"),
    [("docx", "python-docx"), ("sklearn", "scikit-learn"), ("matplotlib.pyplot", "matplotlib")],
)
def test_missing_dependency_is_named_by_distribution(monkeypatch, module_name, distribution):
    monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(MissingExtraError, match=f"pip install {distribution}$"):
        import_optional(module_name)
