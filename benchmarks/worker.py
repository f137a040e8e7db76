"""Child process that executes one side's tasks. Its argument is the file descriptor of its connection."""

import gc
import importlib
import pickle
import sys
import time
import tracemalloc
import warnings
from multiprocessing.connection import Connection

from records import ExternalTask


class TaskExecutor:
    """Holds the current task and its data. The public methods are the commands of the protocol."""

    def __init__(self):
        self.unload_task()

    def unload_task(self):
        self.task = self.data = self.prepared = self.result = None
        gc.collect()

    def load_task(self, task, data):
        if isinstance(task, ExternalTask):
            task = importlib.import_module(task.module).create_task(*task.arguments)
        warnings.simplefilter("ignore")  # after the imports, which may add filters
        self.task, self.data = task, data
        self._prepare_input()

    def time_runs(self, run_count):
        """Return the shortest duration of `run_count` runs, in seconds."""
        return min(self._time_run() for _ in range(run_count))

    def extract_answer(self):
        return self.task.extract_answer(self.result) if self.task.extract_answer else None

    def measure_peak_bytes(self):
        self._reset_state()
        gc.collect()
        tracemalloc.start()
        try:
            self.task.run(self.prepared)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def _prepare_input(self):
        self.prepared = self.task.prepare(self.data) if self.task.prepare else self.data

    def _reset_state(self):
        if self.task.prepare_each_run and self.result is not None:
            self._prepare_input()
        self.result = None  # deallocate outside the timed region

    def _time_run(self):
        self._reset_state()
        start_time = time.perf_counter()
        self.result = self.task.run(self.prepared)
        duration = time.perf_counter() - start_time
        return self.result if self.task.is_self_timed else duration


def serve_commands(connection):
    """Reply to each `(command, arguments)` with `(error_message, value)`, until the connection closes."""
    executor = TaskExecutor()
    while True:
        try:
            command, arguments = pickle.loads(connection.recv_bytes())
            reply = None, getattr(executor, command)(*arguments)
        except EOFError:
            return
        except Exception as error:  # a peer may be missing or may reject the input
            reply = f"{type(error).__name__}: {error}", None
        connection.send(reply)


if __name__ == "__main__":
    serve_commands(Connection(int(sys.argv[1])))
