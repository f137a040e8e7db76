"""Probit and Poisson fits. Poisson uses HC0 errors, its default, unless the name says otherwise."""

from dataclasses import replace

from fit_cases import create_fit_case
from real_data import BRIBERY, FERTILITY, POLICE_STOPS
from records import ModelSpecification
from simulation import Simulation

PROBIT = ModelSpecification(family="probit")
POISSON = ModelSpecification(family="poisson", cov_type="HC0")
PROBIT_PEER_NAMES = ("pyfixest", "statsmodels")  # glum has no probit link
POISSON_PEER_NAMES = ("glum", "pyfixest", "statsmodels")


def generate_cases():
    for target, simulation in ((2, Simulation(2_000, 5)), (5, Simulation(1_000_000, 20))):
        label, load_frame = simulation.label, simulation.load_frame
        probit = replace(PROBIT, predictors=simulation.predictors)
        poisson = replace(POISSON, predictors=simulation.predictors, outcome="event_count")
        nonrobust = replace(poisson, cov_type="nonrobust")
        yield create_fit_case(f"Probit {label}", target, load_frame, probit, PROBIT_PEER_NAMES)
        yield create_fit_case(f"Poisson {label}", target, load_frame, poisson, POISSON_PEER_NAMES)
        name = f"Poisson {label}, model-based errors"
        yield create_fit_case(name, target, load_frame, nonrobust, POISSON_PEER_NAMES)
    for dataset in (FERTILITY, BRIBERY, POLICE_STOPS):
        yield create_fit_case(f"Probit {dataset.name}", 5, dataset.load_frame, PROBIT, PROBIT_PEER_NAMES)
        yield create_fit_case(f"Poisson {dataset.name}", 5, dataset.load_frame, POISSON, POISSON_PEER_NAMES)
