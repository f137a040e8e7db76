"""Logit fits with heteroskedasticity-consistent and clustered standard errors."""

from fit_cases import create_fit_case
from records import ModelSpecification
from simulation import Simulation


def generate_cases():
    for row_count in (1_000, 100_000, 2_000_000):
        simulation = Simulation(row_count, 12, seed=3)
        name, load_frame = f"Logit {simulation.label}", simulation.load_frame
        robust = ModelSpecification(simulation.predictors, cov_type="HC0")
        yield create_fit_case(f"{name}, HC0 errors", 5, load_frame, robust)
        clustered = ModelSpecification(simulation.predictors, cov_type="cluster", cluster_column="site")
        peer_names = ("glum", "pyfixest", "statsmodels")  # rustystats has no clustered errors
        yield create_fit_case(f"{name}, clustered errors", 5, load_frame, clustered, peer_names)
