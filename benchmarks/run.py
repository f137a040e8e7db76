"""Time logitstat against its peers, and print the ratios of their times to ours.

    python3.13 -m venv ../peers && ../peers/bin/pip install -r benchmarks/peer_requirements.txt
    python benchmarks/run.py headline real_large --peer-python ../peers/bin/python
    python benchmarks/run.py --baseline ../previous_release

Requires the `bench` extra. R peers require Rscript with glmnet, ordinal, rms, survival, glmmTMB and geepack.
Real data sets are read from $LOGITSTAT_DATA. The exit status is 1 if logitstat fails a case, or if no
answer of a peer matches ours. A peer that fails or differs is listed, and sets the ratio only if no peer
matches.
"""

import argparse
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from groups import GROUP_NAMES, list_cases
from measurement import measure_case
from real_data import DATA_DIRECTORY, MissingDataError
from report import format_exceptions, format_group, format_progress, is_unverified
from worker_pool import BASELINE_NAME, WorkerPool

# Minimum ratio to the baseline for a case without a `baseline_target`. It allows for timing noise.
REGRESSION_TARGET = 0.85


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "groups", nargs="*", choices=GROUP_NAMES, metavar="GROUP", help=", ".join(GROUP_NAMES)
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name contains TEXT")
    parser.add_argument("--list", action="store_true", help="print the case names without running them")
    parser.add_argument(
        "--peer-python",
        default=os.environ.get("LOGITSTAT_PEER_PYTHON", sys.executable),
        metavar="PATH",
        help="interpreter with peer_requirements.txt installed (default: $LOGITSTAT_PEER_PYTHON)",
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="DIRECTORY",
        help="compare with the logitstat checkout in DIRECTORY instead of the peers",
    )
    arguments = parser.parse_args()
    if not shutil.which(arguments.peer_python):
        parser.error(f"--peer-python {arguments.peer_python} is not an executable file")
    if arguments.baseline and not (arguments.baseline / "logitstat" / "__init__.py").is_file():
        parser.error(f"--baseline {arguments.baseline} does not contain the package logitstat")
    arguments.cases = {
        name: [case for case in list_cases(name) if arguments.only in case.name]
        for name in arguments.groups or GROUP_NAMES
    }
    if not any(arguments.cases.values()):
        parser.error(f"--only {arguments.only!r} matches no case; see --list")
    return arguments


def replace_peers_with_baseline(case):
    target = case.baseline_target or REGRESSION_TARGET
    return replace(case, peers={BASELINE_NAME: case.subject}, target=target, gram_task=None)


def measure_cases(pool, cases):
    for case in cases:
        try:
            measurement = measure_case(pool, case)
        except MissingDataError as error:
            print(f"{case.name}: skipped, {error} is not in {DATA_DIRECTORY}", file=sys.stderr)
            continue
        print(format_progress(measurement), file=sys.stderr)
        yield measurement


def run_benchmarks(arguments):
    if arguments.list:
        for name, cases in arguments.cases.items():
            for case in cases:
                print(f"{name}: {case.name}")
        return 0
    measurements = {}
    with WorkerPool(arguments.peer_python, arguments.baseline) as pool:
        for name, cases in arguments.cases.items():
            selected = map(replace_peers_with_baseline, cases) if arguments.baseline else cases
            measurements[name] = list(measure_cases(pool, selected))
    for name, group_measurements in measurements.items():
        if group_measurements:
            print(format_group(name, group_measurements))
    all_measurements = [item for group in measurements.values() for item in group]
    print(format_exceptions(all_measurements))
    return int(any(map(is_unverified, all_measurements)))


if __name__ == "__main__":
    sys.exit(run_benchmarks(parse_arguments()))
