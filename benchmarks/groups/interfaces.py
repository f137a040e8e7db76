"""The same logit fit through pandas, polars, arrays and LogitClassifier."""

import polars as pl
from fit_cases import create_simulated_case, generate_array_cases
from simulation import Simulation


def generate_cases():
    for row_count, array_target in ((1_000, 1.5), (100_000, 2), (2_000_000, 2)):
        simulation = Simulation(row_count, 12, seed=1)
        yield create_simulated_case(2, simulation)
        yield create_simulated_case(2, simulation, ", polars", convert_frame=pl.from_pandas)
        yield from generate_array_cases(array_target, simulation)
