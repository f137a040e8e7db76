"""The cost of separation: logitstat on separated data against logitstat on similar, overlapping data."""

from operator import methodcaller

import numpy as np
from records import Case, Task
from simulation import Simulation

import logitstat as ls

TARGET = 1 / 3
PEER_NAME = "logitstat without separation"
INDICATOR_COUNT = 5


def create_single_row_case():
    simulation = Simulation(300_000, 20)
    formula = f"{simulation.build_formula()} + indicator"

    def create_task(compute_indicator):
        return Task(
            lambda frame: ls.Logit(formula, frame).fit(disp=0),
            lambda frame: frame.assign(indicator=compute_indicator(frame.index).astype(float)),
        )

    subject = create_task(lambda index: index == 12_345)
    peers = {PEER_NAME: create_task(lambda index: index % 10 == 0)}
    return Case("One separated row in 300,000", TARGET, simulation.load_frame, subject, peers)


def add_indicators(frame, is_separated):
    """Add indicators of 4% of the rows each. With `is_separated`, those rows are all non-events."""
    codes = np.arange(len(frame)) % 25
    indicators = {f"indicator{code}": (codes == code).astype(int) for code in range(INDICATOR_COUNT)}
    indicated_outcome = 0 if is_separated else np.arange(len(frame)) % 2
    return frame.assign(**indicators, y=np.where(codes < INDICATOR_COUNT, indicated_outcome, frame["y"]))


def create_method_case(method_name, simulation):
    indicators = " + ".join(f"indicator{code}" for code in range(INDICATOR_COUNT))
    formula = f"{simulation.build_formula()} + {indicators}"

    def create_task(is_separated):
        return Task(
            methodcaller(method_name),
            lambda frame: ls.Logit(formula, add_indicators(frame, is_separated)).fit(disp=0),
            prepare_each_run=True,
        )

    name = f"{method_name} after separation, {simulation.row_count:,} rows"
    peers = {PEER_NAME: create_task(is_separated=False)}
    return Case(name, TARGET, simulation.load_frame, create_task(is_separated=True), peers)


def generate_cases():
    yield create_single_row_case()
    for simulation in (Simulation(333, 6, (3,)), Simulation(20_000, 10, (5,))):
        for method_name in ("anova", "odds_ratio_table", "diagnose"):
            yield create_method_case(method_name, simulation)
