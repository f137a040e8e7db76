"""Time a fit from Parquet on a local Dask cluster, and measure the memory of the client and its workers.

    python benchmarks/dask_cluster.py ROW_COUNT [--peer]

Writes about 170 bytes per row to a temporary directory. --peer also times dask-ml.
"""

import argparse
import gc
import os
import tempfile
import threading
import time
import warnings
from functools import partial
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import logitstat as ls

COLUMN_NAMES = [f"x{index}" for index in range(20)]
PARTITION_ROW_COUNT = 500_000
ROUND_COUNT = 2
# Delay before each run, in which the scheduler releases the results of the previous one.
RELEASE_DELAY_SECONDS = 2
CLUSTER_OPTIONS = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
}


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    result: object


def write_partition(output_directory, partition_index):
    rng = np.random.default_rng(partition_index)
    values = rng.normal(size=(20, PARTITION_ROW_COUNT)) + 0.5 * rng.normal(size=PARTITION_ROW_COUNT)
    is_event = np.cos(np.arange(20)) @ values / 3 + rng.logistic(size=PARTITION_ROW_COUNT) > 0.5
    columns = {name: values[index] * 10.0 ** (index % 3 - 1) for index, name in enumerate(COLUMN_NAMES)}
    frame = pd.DataFrame(columns).assign(y=is_event.astype(int))
    frame.to_parquet(
        f"{output_directory}/{partition_index:04}.parquet", compression=None, use_dictionary=False
    )


def measure_run(function):
    """Time `function`, and sample the resident memory of this process and its children."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    stop_event, memory_samples = threading.Event(), [0]

    def sample_memory():
        while not stop_event.wait(0.1):
            memory_samples.append(sum(process.memory_info().rss for process in processes))

    gc.collect()
    time.sleep(RELEASE_DELAY_SECONDS)
    threading.Thread(target=sample_memory, daemon=True).start()
    try:
        start_time = time.perf_counter()
        result = function()
        return Run(time.perf_counter() - start_time, max(memory_samples), result)
    finally:
        stop_event.set()


def measure_alternately(functions, peer_names):
    """Return the shortest run of each function, after a warm-up round. A peer that fails is omitted."""
    runs = {name: [] for name in functions}
    for _ in range(1 + ROUND_COUNT):
        for name in list(runs):
            try:
                runs[name].append(measure_run(functions[name]))
            except Exception as error:
                if name not in peer_names:
                    raise
                print(f"{name} failed ({type(error).__name__}: {error!s:.200})")
                del runs[name]
    return {name: min(runs[name][1:], key=lambda run: run.seconds) for name in runs}


def fit_dask_ml(frame, solver):
    from dask_ml.linear_model import LogisticRegression

    array = frame.to_dask_array(lengths=[PARTITION_ROW_COUNT] * frame.npartitions)
    model = LogisticRegression(solver=solver, C=1e12, tol=1e-8 if solver == "newton" else 1e-4)
    return model.fit(array[:, :-1], array[:, -1]).coef_


def report_timings(frame, include_peer):
    solvers = ("newton", "lbfgs") if include_peer else ()  # admm takes many minutes
    peers = {f"dask-ml {solver}": partial(fit_dask_ml, frame, solver) for solver in solvers}
    functions = {
        "read": lambda: frame.map_partitions(lambda partition: partition.iloc[:1].copy()).compute(),
        "logitstat": lambda: ls.Logit("y ~ .", frame).fit(disp=0),
    }
    runs = measure_alternately(functions | peers, peers)
    read_seconds, (seconds, peak_bytes, result) = runs.pop("read").seconds, runs.pop("logitstat")
    print(f"{result.nobs:,} x 20: {seconds:.1f} s, {result.iterations} iterations, {peak_bytes / 1e9:.2f} GB")
    print(f"{seconds / read_seconds:.1f} times the duration of one read of the files ({read_seconds:.1f} s)")
    for name, run in runs.items():
        difference = np.abs(run.result / result.params[COLUMN_NAMES] - 1).max()
        ratio, peak_gigabytes = run.seconds / seconds, run.peak_bytes / 1e9
        print(f"{name}: {ratio:.1f}x, {peak_gigabytes:.2f} GB, difference {difference:.0e}")


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("row_count", type=int)
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    if arguments.row_count < PARTITION_ROW_COUNT:
        parser.error(f"row_count must be at least {PARTITION_ROW_COUNT}, got {arguments.row_count}")
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory() as data_directory,
        LocalCluster(**CLUSTER_OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        indices = range(arguments.row_count // PARTITION_ROW_COUNT)
        client.gather([client.submit(write_partition, data_directory, index) for index in indices])
        os.sync()
        report_timings(dd.read_parquet(data_directory), arguments.peer)


if __name__ == "__main__":
    run_benchmark()
