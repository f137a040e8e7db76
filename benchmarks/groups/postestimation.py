"""Effects, diagnostics, tests and metrics. The initial fit is not timed."""

import numpy as np
import statsmodels.formula.api as smf
from answers import convert_to_array
from peers import r_adapter
from records import Case, Task
from simulation import Simulation
from sklearn.metrics import roc_auc_score
from statsmodels.stats.outliers_influence import variance_inflation_factor

import logitstat as ls

SIMULATION = Simulation(200_000, 20)
FORMULA = SIMULATION.build_formula()
R_FIT = f"glm({FORMULA}, binomial, frame)"


def create_result_task(run, extract_answer=convert_to_array):
    # Results cache intervals and diagnostics, so each run requires a new fit.
    return Task(run, lambda frame: ls.Logit(FORMULA, frame).fit(), extract_answer, prepare_each_run=True)


def create_model_task(run, extract_answer=convert_to_array):
    return Task(run, lambda frame: ls.Logit(FORMULA, frame), extract_answer, prepare_each_run=True)


def create_statsmodels_task(run):
    return Task(run, lambda frame: smf.logit(FORMULA, frame).fit(disp=0), convert_to_array)


def compute_statsmodels_vif(result):
    design = result.model.exog
    return [variance_inflation_factor(design, index) for index in range(1, design.shape[1])]


def compute_statsmodels_influence(result):
    """Compute the measures that logitstat's `influence` returns, and return the leverage."""
    influence = result.get_influence()
    measures = influence.hat_matrix_diag, influence.cooks_distance, influence.resid_studentized
    return measures[0]


def create_case(name, target, subject, peer_name, peer):
    name, peers = f"{name}, {SIMULATION.label}", {peer_name: peer}
    return Case(name, target, SIMULATION.load_frame, subject, peers, data_bytes=SIMULATION.data_bytes)


def create_ranking_case(row_count):
    def generate_scores():
        rng = np.random.default_rng(0)
        probabilities = rng.random(row_count)
        return (rng.random(row_count) < probabilities).astype(int), probabilities

    def compute_metrics(arrays):
        evaluation = ls.evaluate(*arrays)
        return evaluation.roc(), evaluation.ks, evaluation.auc

    return Case(
        f"ROC, AUC and KS, {row_count:,} rows",
        2,
        generate_scores,
        Task(compute_metrics, extract_answer=lambda metrics: convert_to_array(metrics[2])),
        {"scikit-learn": Task(lambda arrays: roc_auc_score(*arrays), extract_answer=convert_to_array)},
    )


def generate_cases():
    yield create_case(
        "marginal_effects",
        10,
        create_result_task(lambda result: result.marginal_effects().std_error),
        "statsmodels",
        create_statsmodels_task(lambda result: result.get_margeff().margeff_se),
    )
    # The answers are not compared, because statsmodels' VIF ignores the weights of the fit.
    yield create_case(
        "vif",
        10,
        create_result_task(lambda result: result.vif(), extract_answer=None),
        "statsmodels",
        create_statsmodels_task(compute_statsmodels_vif),
    )
    yield create_case(
        "influence",
        2,
        create_result_task(lambda result: result.influence().leverage),
        "statsmodels",
        create_statsmodels_task(compute_statsmodels_influence),
    )
    yield create_case(
        "anova",
        5,
        create_result_task(lambda result: result.anova().statistic),
        "R drop1",
        r_adapter.create_task("drop1(model, test = 'LRT')$LRT[-1]", f"model <- {R_FIT}"),
    )
    yield create_case(
        "profile intervals",
        5,
        create_result_task(lambda result: result.conf_int(method="profile")[0]),
        "R confint",
        r_adapter.create_task("confint(model)[, 1]", f"model <- {R_FIT}"),
    )
    yield create_case(
        "select",
        5,
        create_model_task(lambda model: model.select(disp=0).aic),
        "R step",
        r_adapter.create_task(f"AIC(step({R_FIT}, trace = 0))"),
    )
    # glmnet's threshold is tightened from its default, to approach our accuracy.
    yield create_case(
        "lasso path",
        2,
        create_model_task(lambda model: model.fit_penalized(0.01).path, extract_answer=None),
        "R glmnet",
        r_adapter.create_task(
            "glmnet(design, frame$y, 'binomial', thresh = 1e-11)",
            f"library(glmnet); design <- as.matrix(frame[, 1:{SIMULATION.column_count}])",
            has_answer=False,
        ),
    )
    yield create_ranking_case(1_000_000)
