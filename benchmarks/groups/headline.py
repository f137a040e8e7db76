"""Logit fits to simulated data, from small to large."""

import numpy as np
import statsmodels.formula.api as smf
from fit_cases import MAX_MEMORY_RATIO, create_simulated_case, generate_array_cases
from records import Case, Task
from simulation import Simulation

import logitstat as ls


def create_summary_case(simulation):
    formula = simulation.build_formula()
    return Case(
        f"Logit {simulation.label}, fit and summary",
        3,
        simulation.load_frame,
        Task(lambda frame: str(ls.Logit(formula, frame).fit().summary())),
        {"statsmodels": Task(lambda frame: str(smf.logit(formula, frame).fit(disp=0).summary()))},
    )


def create_gram_task(simulation):
    return Task(
        lambda design: design.T @ design,
        lambda frame: np.column_stack([np.ones(len(frame)), frame[list(simulation.predictors)]]),
    )


def generate_cases():
    yield create_simulated_case(2, Simulation(1_800, 3))
    yield create_simulated_case(2, Simulation(2_500, 2))
    yield create_summary_case(Simulation(2_500, 2))
    yield create_simulated_case(2, Simulation(20_000, 10, (5, 12)))
    for simulation in (Simulation(1_000_000, 20), Simulation(100_000, 200)):
        gram_task = create_gram_task(simulation)
        yield create_simulated_case(10, simulation, max_memory_ratio=MAX_MEMORY_RATIO, gram_task=gram_task)
        yield from generate_array_cases(2, simulation)
    yield create_simulated_case(
        10,
        Simulation(500_000, 10, (5, 12, 50, 100)),
        peer_names=("glum", "rustystats", "pyfixest", "statsmodels"),
        max_memory_ratio=MAX_MEMORY_RATIO,
    )
    yield create_simulated_case(
        10,
        Simulation(300_000, 1, (120,), level_exponent=1.7),
        ", rare levels",
        peer_names=("glum", "rustystats", "pyfixest", "statsmodels"),
    )
