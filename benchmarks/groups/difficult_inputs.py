"""Logit fits with unfavorable row orders, dtypes, terms and shapes."""

from dataclasses import replace

from fit_cases import create_fit_case, create_simulated_case
from records import ModelSpecification
from simulation import Simulation

# rustystats has no formula interface, and its spline basis differs from patsy's.
FORMULA_PEER_NAMES = ("glum", "pyfixest", "statsmodels")


def generate_cases():
    simulation = Simulation(300_000, 15, (8,), seed=2)
    additive, load_frame = ModelSpecification(simulation.predictors), simulation.load_frame
    yield create_fit_case(
        "300,000 rows, sorted by the outcome",
        2,
        lambda: load_frame().sort_values(["y", "x0"], ignore_index=True),
        additive,
    )
    yield create_simulated_case(
        2, simulation, ", nullable dtypes", convert_frame=lambda frame: frame.convert_dtypes()
    )
    yield create_simulated_case(
        2,
        simulation,
        ", Arrow dtypes",
        convert_frame=lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    )
    for name, predictors, terms in (
        ("interactions with a factor", ("g0", "x0", "x1", "x2", "x3"), "g0 * (x0 + x1 + x2) + x3"),
        ("splines", ("x0", "x2", "x3"), "bs(x0, df=6) + bs(x2, df=5) + x3"),
    ):
        specification = ModelSpecification(predictors, terms=terms)
        yield create_fit_case(f"300,000 rows, {name}", 2, load_frame, specification, FORMULA_PEER_NAMES)
    weighted = replace(additive, weight_column="weight")
    yield create_fit_case("300,000 rows, frequency weights", 2, load_frame, weighted, ("rustystats", "glum"))
    yield create_simulated_case(2, Simulation(1_000_000, 10, event_rate=0.001), ", 0.1% events")
    # The other peers would allocate a dense design matrix of 3.2 GB, and copies of it.
    yield create_simulated_case(2, Simulation(200_000, 5, (2000,)), ", 2,000 levels", peer_names=("glum",))
    yield create_simulated_case(2, Simulation(40_000, 1000), peer_names=("pyfixest", "glum", "rustystats"))
