"""The time that importing a library adds to importing pandas, in a new interpreter."""

import subprocess
import sys

from records import Case, Task


def create_import_task(module_name):
    script = (
        "import pandas, time; start_time = time.perf_counter(); "
        f"import {module_name}; print(time.perf_counter() - start_time)"
    )
    # -P keeps the working directory from shadowing the worker's checkout.
    command = [sys.executable, "-P", "-c", script]
    return Task(lambda _: float(subprocess.check_output(command)), is_self_timed=True)


def generate_cases():
    peers = {"statsmodels": create_import_task("statsmodels.formula.api")}
    yield Case("import after pandas", 2, lambda: None, create_import_task("logitstat"), peers)
