"""Multinomial, ordered, conditional, linear and Firth fits."""

from functools import partial

import statsmodels.formula.api as smf
from answers import sort_values
from peers import r_adapter
from records import Case, ExternalTask, Task
from simulation import Simulation, generate_matched_frame
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import logitstat as ls

# statsmodels' ordered and conditional models take minutes above this size.
MAX_STATSMODELS_ROW_COUNT = 1_000


def create_error_task(fit_model):
    return Task(lambda frame: fit_model(frame).bse, extract_answer=sort_values)


def create_model_case(model_name, target, simulation, fit_model, peers, suffix="", load_data=None):
    return Case(
        f"{model_name} {simulation.label}{suffix}",
        target,
        load_data or simulation.load_frame,
        create_error_task(fit_model),
        peers,
        data_bytes=simulation.data_bytes,
    )


def create_multinomial_case(target, simulation, cov_type="nonrobust"):
    formula = simulation.build_formula("category")
    peer = create_error_task(lambda frame: smf.mnlogit(formula, frame).fit(disp=0, cov_type=cov_type))
    return create_model_case(
        "MNLogit",
        target,
        simulation,
        lambda frame: ls.MNLogit(formula, frame).fit(disp=0, cov_type=cov_type),
        {"statsmodels": peer},
        f", {cov_type} errors" if cov_type != "nonrobust" else "",
    )


def create_linear_case(target, simulation, cov_type="nonrobust"):
    formula = simulation.build_formula("latent")
    return create_model_case(
        "OLS",
        target,
        simulation,
        lambda frame: ls.OLS(formula, frame).fit(disp=0, cov_type=cov_type),
        {"statsmodels": create_error_task(lambda frame: smf.ols(formula, frame).fit(cov_type=cov_type))},
        f", {cov_type} errors" if cov_type != "nonrobust" else "",
    )


def create_ordered_case(target, simulation):
    formula = simulation.build_formula("category")
    peers = {
        "R clm": r_adapter.create_task(
            f"sort(sqrt(diag(vcov(clm({formula}, data = frame)))))",
            "library(ordinal); frame$category <- factor(frame$category, ordered = TRUE)",
        )
    }
    if simulation.row_count <= MAX_STATSMODELS_ROW_COUNT:
        # The answer is not compared, because statsmodels parameterizes thresholds by log increments.
        peers["statsmodels"] = Task(
            lambda frame: OrderedModel.from_formula(formula, frame, distr="logit").fit(method="newton").bse
        )
    return create_model_case(
        "OrderedLogit", target, simulation, lambda frame: ls.OrderedLogit(formula, frame).fit(disp=0), peers
    )


def create_conditional_case(stratum_count, stratum_size, events_per_stratum):
    simulation = Simulation(stratum_count * stratum_size, 10)
    formula = simulation.build_formula()

    def fit_statsmodels(frame):
        return ConditionalLogit.from_formula(f"{formula} - 1", frame, groups="stratum").fit(method="newton")

    expression = f"sort(sqrt(diag(vcov(clogit({formula} + strata(stratum), data = frame)))))"
    peers = {"R clogit": r_adapter.create_task(expression, "library(survival)")}
    if simulation.row_count <= MAX_STATSMODELS_ROW_COUNT:
        peers["statsmodels"] = create_error_task(fit_statsmodels)
    return create_model_case(
        "ConditionalLogit",
        2,
        simulation,
        lambda frame: ls.ConditionalLogit(formula, frame, groups="stratum").fit(disp=0),
        peers,
        f" in {stratum_count:,} strata",
        partial(generate_matched_frame, simulation, stratum_size, events_per_stratum),
    )


def create_firth_case(simulation):
    formula = simulation.build_formula()
    subject = Task(
        lambda frame: ls.Logit(formula, frame).fit(method="firth").params,
        extract_answer=lambda params: params.to_numpy()[1:],
    )
    peers = {"firthmodels": ExternalTask("peers.firthmodels_adapter", (simulation.predictors,))}
    return Case(f"Firth {simulation.label}", 2, simulation.load_frame, subject, peers)


def generate_cases():
    for create_case, target, row_count in (
        (create_multinomial_case, 5, 200_000),
        (create_ordered_case, 10, 200_000),
        (create_linear_case, 5, 1_000_000),
    ):
        yield create_case(target, Simulation(row_count, 20))
        yield create_case(2, Simulation(1_000, 5))
        yield create_case(2, Simulation(2_000_000, 5))
    for create_case in (create_multinomial_case, create_linear_case):
        yield create_case(2, Simulation(100_000, 8), "HC0")
    for shape in ((50_000, 5, 1), (2_000, 20, 6), (200, 5, 1), (400_000, 5, 1)):
        yield create_conditional_case(*shape)
    yield create_firth_case(Simulation(20_000, 20))
