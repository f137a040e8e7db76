"""Logit fits under survey designs. Each time includes reading the design, except R's."""

from functools import partial

import numpy as np
from answers import convert_to_array
from peers import r_adapter
from records import Case, ExternalTask, Task
from simulation import Simulation

import logitstat as ls

REPLICATE_NAMES = [f"replicate{index}" for index in range(80)]
FAY_COEFFICIENT = 0.5


def generate_sample(simulation, stratum_count, psu_count, replicate_names=()):
    rng = np.random.default_rng(15)
    psus = rng.integers(0, psu_count, simulation.row_count)
    weights = rng.lognormal(5, 0.5, simulation.row_count)
    frame = simulation.load_frame()[["y", *simulation.predictors]]
    replicates = {
        name: weights * rng.choice([FAY_COEFFICIENT, 2 - FAY_COEFFICIENT], psu_count)[psus]
        for name in replicate_names
    }
    return frame.assign(w=weights, stratum=psus % stratum_count, psu=psus, **replicates)


def create_subject(formula, design):
    return Task(
        lambda frame: ls.Logit(formula, frame, survey=design).fit().bse, extract_answer=convert_to_array
    )


def create_svyglm_task(formula, design_code):
    return r_adapter.create_task(
        f"SE(svyglm({formula}, design, family = quasibinomial()))",
        f"library(survey); design <- {design_code}",
    )


def generate_cases():
    for row_count, stratum_count, psu_count in ((2_000, 15, 60), (100_000, 250, 5_000)):
        simulation = Simulation(row_count, 8, seed=15)
        name, formula = f"Logit {simulation.label}, {psu_count:,} PSUs", simulation.build_formula()
        load_frame = partial(generate_sample, simulation, stratum_count, psu_count)
        subject = create_subject(formula, ls.SurveyDesign("w", "stratum", "psu"))
        svy = ExternalTask("peers.svy_adapter", (list(simulation.predictors),))
        svyglm = create_svyglm_task(formula, "svydesign(~psu, strata = ~stratum, weights = ~w, data = frame)")
        is_large = row_count == 100_000
        yield Case(f"{name}, svy", 3 if is_large else 2, load_frame, subject, {"svy": svy})
        yield Case(f"{name}, svyglm", 20 if is_large else 2, load_frame, subject, {"R svyglm": svyglm})

    design = ls.SurveyDesign(
        "w", replicate_weights=REPLICATE_NAMES, replicate_method="fay", fay_coefficient=FAY_COEFFICIENT
    )
    design_code = f"""svrepdesign(
        data = frame[1:10], repweights = frame[grep("replicate", names(frame))], weights = ~w,
        type = "Fay", rho = {FAY_COEFFICIENT}, mse = TRUE)"""
    yield Case(
        f"Logit {simulation.label}, {len(REPLICATE_NAMES)} replicates",
        10,
        partial(load_frame, REPLICATE_NAMES),
        create_subject(formula, design),
        {"R svyglm": create_svyglm_task(formula, design_code)},
    )
