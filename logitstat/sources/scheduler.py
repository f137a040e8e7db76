"""Passes over delayed partitions on Dask's scheduler. Only the reduced results leave the workers."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import batched
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
from dask.base import get_scheduler
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed
from dask.sizeof import sizeof

from logitstat.sources.partition_rows import PartitionRows
from logitstat.utils.call_context import begin_pass, cache_for_call
from logitstat.utils.parallel import enter_worker_context, merge_results

MERGE_FAN_IN = 8  # partial results that one task merges
MAX_CACHE_BYTES = 500e6  # of rows on one worker, for the duration of a call
MAX_CACHE_SHARE = 0.25  # of a worker's memory limit; Dask starts to spill at 0.6

type Step = Callable[[Any], Any]
type Reducer = Callable[[Sequence[Step], Sequence[Delayed]], Any]


def apply_steps(steps: Sequence[Step], partition: Any) -> Any:
    """Apply `steps` in order until one returns None. Dask provides the parallelism, so use one thread."""
    with enter_worker_context():
        for step in steps:
            partition = None if partition is None else step(partition)
    return partition


def map_lazily(steps: Sequence[Step], partitions: Sequence[Delayed]) -> list[Delayed]:
    return [_create_task(partial(apply_steps, steps), partition) for partition in partitions]


def persist_partitions(partitions: Sequence[Delayed]) -> Sequence[Delayed]:
    return dask.persist(*partitions)


def detach_frame(frame: dd.DataFrame) -> dd.DataFrame:
    """Return `frame` as its optimized tasks. Its expression still refers to the input before projection."""
    return dd.from_delayed(frame.to_delayed(), make_meta(frame), frame.divisions, verify_meta=False)


def reduce_partitions(steps: Sequence[Step], partitions: Sequence[Delayed]) -> Any:
    """Apply `steps` to each partition in one pass, and merge the results in partition order."""
    begin_pass()
    return _merge_lazily(map_lazily(steps, partitions)).compute()


def reduce_and_cache_partitions(steps: Sequence[Step], partitions: Sequence[Delayed]) -> Any:
    """Like `reduce_partitions`, but partitions within the cache budget persist until the public call ends."""
    cache: dict[object, list[Delayed]] = cache_for_call(__name__, dict)
    key = partitions[0].key
    if key in cache or not (max_bytes := _get_cache_budget() / len(partitions)):
        return reduce_partitions(steps, get_cached_partitions(partitions))
    begin_pass()
    cache.clear()
    candidates = map_lazily([lambda rows: rows if sizeof(rows) < max_bytes else None], partitions)
    flags = [_create_task(lambda rows: [rows is not None], candidate) for candidate in candidates]
    result, is_cached, *candidates = dask.persist(
        _merge_lazily(map_lazily(steps, partitions)), _merge_lazily(flags), *candidates
    )
    result = result.compute()
    cache[key] = [
        candidate if is_within_budget else partition
        for candidate, partition, is_within_budget in zip(
            candidates, partitions, is_cached.compute(), strict=True
        )
    ]
    return result


def get_cached_partitions(partitions: Sequence[Delayed]) -> Sequence[Delayed]:
    """Return `partitions`, each replaced by its persisted copy if it has one."""
    return cache_for_call(__name__, dict).get(partitions[0].key, partitions)


def _create_task(function: Callable[..., Any], *arguments: Delayed) -> Delayed:
    return dask.delayed(function, pure=False)(*arguments)


def _merge_lazily(tasks: Sequence[Delayed]) -> Delayed:
    while len(tasks) > 1:
        tasks = [
            _create_task(lambda *results: reduce(merge_results, results), *batch)
            for batch in batched(tasks, MERGE_FAN_IN, strict=False)
        ]
    return tasks[0]


def _get_cache_budget() -> float:
    """Return the bytes available on all workers: 0 on a local scheduler, where caching collects the data."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return 0
    limits = (worker["memory_limit"] or np.inf for worker in client.scheduler_info()["workers"].values())
    return len(client.nthreads()) * min(MAX_CACHE_BYTES, MAX_CACHE_SHARE * min(limits, default=0))


@sizeof.register(PartitionRows)
def _compute_size(partition: PartitionRows) -> int:
    """Dask also uses this size, to decide which results are cheap to move between workers."""
    rows = partition.rows
    columns = (*rows.frame.columns.values(), *rows.values.values(), *rows.roles.values())
    arrays = {id(column.values): column.values for column in columns}
    intercept_bytes = np.dtype(float).itemsize * len(rows.frame)
    cluster_bytes = 0 if partition.clusters is None else sum(map(sizeof, partition.clusters))
    return sum(map(sizeof, [rows.frame.index, *arrays.values()])) + intercept_bytes + cluster_bytes
