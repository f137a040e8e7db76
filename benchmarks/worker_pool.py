"""Persistent worker processes, one for each side of a comparison.

BLAS, OpenMP and Rayon threads busy-wait after a call, which slows whatever runs next. Each worker is
therefore suspended with SIGSTOP, except while it executes a command. This requires a POSIX system.
"""

import os
import signal
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path

import cloudpickle
from records import ExternalTask

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
BASELINE_NAME = "baseline"


class WorkerError(Exception):
    """A command raised an exception in the worker, or the worker exited."""


class Worker:
    """A process of `interpreter` that imports logitstat from `checkout_directory`."""

    def __init__(self, interpreter, checkout_directory):
        self.connection, child_connection = Pipe()
        with child_connection:
            self.process = subprocess.Popen(
                [interpreter, BENCHMARK_DIRECTORY / "worker.py", str(child_connection.fileno())],
                env=os.environ | {"PYTHONPATH": str(checkout_directory), "TQDM_DISABLE": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[child_connection.fileno()],
                process_group=0,  # so that signals also reach the worker's R session
            )

    @property
    def is_closed(self):
        return self.connection.closed

    def send_command(self, command, *arguments, timeout=None):
        """Call `TaskExecutor.<command>(*arguments)`. After `timeout` seconds, terminate the worker."""
        request = cloudpickle.dumps((command, arguments))
        os.killpg(self.process.pid, signal.SIGCONT)
        try:
            self.connection.send_bytes(request)
            reply = self.connection.recv() if self.connection.poll(timeout) else None
        except (EOFError, ConnectionError) as error:
            self.terminate_process()
            raise WorkerError(f"The worker exited with status {self.process.returncode}") from error
        if reply is None:
            self.terminate_process()
            raise TimeoutError(f"{command} exceeded timeout={timeout:.1f} s")
        os.killpg(self.process.pid, signal.SIGSTOP)
        error_message, value = reply
        if error_message:
            raise WorkerError(error_message)
        return value

    def terminate_process(self):
        if not self.is_closed:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.connection.close()


class WorkerPool:
    """Starts workers on demand, and terminates them when its context exits."""

    def __init__(self, peer_interpreter, baseline_directory):
        self.peer_interpreter = peer_interpreter
        self.baseline_directory = baseline_directory
        self.workers = {}

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        for worker in self.workers.values():
            worker.terminate_process()

    def load_task(self, name, task, data):
        """Send `task` and `data` to the worker for the side `name`, and return that worker."""
        if name not in self.workers or self.workers[name].is_closed:
            self.workers[name] = Worker(
                self.peer_interpreter if isinstance(task, ExternalTask) else sys.executable,
                self.baseline_directory if name == BASELINE_NAME else BENCHMARK_DIRECTORY.parent,
            )
        self.workers[name].send_command("load_task", task, data)
        return self.workers[name]

    def unload_tasks(self, names):
        for name in names:
            if name in self.workers and not self.workers[name].is_closed:
                self.workers[name].send_command("unload_task")
