"""Prediction from fitted models. Fitting is not timed."""

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from answers import convert_to_array
from patsy import EvalEnvironment
from peers import sklearn_adapter
from records import Case, Task
from simulation import Simulation
from statsmodels.miscmodels.ordinal_model import OrderedModel

import logitstat as ls
from logitstat.sklearn import LogitClassifier

TRAINING_ROW_COUNT = 5_000
WITH_FACTOR = Simulation(200_000, 20, (8,))
NUMERIC = Simulation(200_000, 20)

OUTCOMES = {"Logit": "y", "MNLogit": "category", "OrderedLogit": "category", "OLS": "latent"}


def fit_statsmodels(model_name, formula, frame):
    if model_name == "OrderedLogit":
        return OrderedModel.from_formula(formula, frame, distr="logit").fit(method="newton", disp=0)
    return getattr(smf, model_name.lower())(formula, frame).fit(disp=0)


def create_prediction_task(prepare):
    """`prepare` maps the data to a prediction method and its argument."""
    return Task(lambda prepared: prepared[0](prepared[1]), prepare, convert_to_array)


def create_frame_case(model_name, target, simulation, row_count, use_polars=False):
    formula = simulation.build_formula(OUTCOMES[model_name])

    def load_data():
        frame = simulation.load_frame()
        return frame[:TRAINING_ROW_COUNT], frame.iloc[np.arange(row_count) % len(frame)].reset_index(
            drop=True
        )

    def prepare_subject(data):
        training_frame, new_frame = data
        result = getattr(ls, model_name)(formula, training_frame).fit()
        return result.predict, pl.from_pandas(new_frame) if use_polars else new_frame

    def prepare_peer(data):
        training_frame, new_frame = data
        return fit_statsmodels(model_name, formula, training_frame).predict, new_frame

    columns = "(20 + 1 factor)" if simulation.level_counts else "20"
    return Case(
        f"{model_name} predict, {row_count:,} x {columns}{', polars' if use_polars else ''}",
        target,
        load_data,
        create_prediction_task(prepare_subject),
        {"statsmodels": create_prediction_task(prepare_peer)},
    )


def create_array_case(target, row_count):
    def create_task(fit_model):
        return create_prediction_task(lambda arrays: (fit_model(*arrays).predict, arrays[1][:row_count]))

    return Case(
        f"Logit predict, {row_count:,} x 20, arrays",
        target,
        NUMERIC.load_arrays,
        create_task(lambda outcome, design: ls.Logit(outcome, design).fit()),
        {"statsmodels": create_task(lambda outcome, design: sm.Logit(outcome, design).fit(disp=0))},
    )


def create_classifier_case(row_count):
    def create_task(create_classifier):
        def prepare_classifier(arrays):
            features, outcome = sklearn_adapter.split_arrays(arrays)
            return create_classifier().fit(features, outcome).predict_proba, features[:row_count]

        return create_prediction_task(prepare_classifier)

    return Case(
        f"Logit predict, {row_count:,} x 20, LogitClassifier",
        1.5,
        NUMERIC.load_arrays,
        create_task(LogitClassifier),
        {"scikit-learn": create_task(sklearn_adapter.create_classifier)},
    )


def create_binned_case():
    """Score one applicant with a scorecard-like model, whose terms are quintile bins."""
    simulation = Simulation(TRAINING_ROW_COUNT, 19)

    def build_formula(frame):
        quantiles = frame[list(simulation.predictors)].quantile([0.2, 0.4, 0.6, 0.8])
        edges = {name: ", ".join(f"{edge:.6g}" for edge in quantiles[name]) for name in quantiles}
        return "y ~ " + " + ".join(f"pd.cut({name}, [-np.inf, {edges[name]}, np.inf])" for name in edges)

    def prepare_subject(frame):
        return ls.Logit(build_formula(frame), frame).fit().predict, frame[:1]

    def prepare_peer(frame):
        environment = EvalEnvironment([{"np": np, "pd": pd}])
        return smf.logit(build_formula(frame), frame, eval_env=environment).fit(disp=0).predict, frame[:1]

    return Case(
        "Logit predict, 1 row through 19 pd.cut terms",
        2,
        simulation.load_frame,
        create_prediction_task(prepare_subject),
        {"statsmodels": create_prediction_task(prepare_peer)},
        baseline_target=10,
    )


def generate_cases():
    for row_count in (1, 1_000, 200_000, 2_000_000):
        yield create_frame_case("Logit", 3, WITH_FACTOR, row_count)
    yield create_frame_case("Logit", 2, WITH_FACTOR, 200_000, use_polars=True)
    for model_name in OUTCOMES:
        for row_count in (1, 200_000):
            yield create_frame_case(model_name, 2, NUMERIC, row_count)
    for target, row_count in ((2, 1_000), (1, 200_000)):
        yield create_array_case(target, row_count)
        yield create_classifier_case(row_count)
    yield create_binned_case()
