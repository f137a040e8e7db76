"""Fit a `ModelSpecification` with glum, which has no probit link."""

import numpy as np
from answers import collect_estimates
from glum import GeneralizedLinearRegressor
from records import Task


def create_task(specification):
    def fit_model(frame):
        frame = frame[specification.list_columns(frame)].dropna()
        weights = frame[specification.weight_column].to_numpy() if specification.weight_column else None
        clusters = frame[specification.cluster_column].to_numpy() if specification.cluster_column else None
        # Categorical columns are faster than a formula, which is used only where the terms require it.
        features = frame[specification.list_predictors(frame)]
        features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
        model = GeneralizedLinearRegressor(
            family={"logit": "binomial", "poisson": "poisson"}[specification.family],
            alpha=0,
            formula=specification.terms,
            drop_first=True,
            gradient_tol=1e-6,
        )
        outcome = frame[specification.outcome].to_numpy()
        model.fit(features, outcome, sample_weight=weights)
        errors = model.std_errors(
            features,
            outcome,
            sample_weight=weights,
            dispersion=1,
            robust=specification.cov_type != "nonrobust",
            clusters=clusters,
        )
        if clusters is None:  # undo glum's factor of n / (n - k) on the covariance
            errors *= np.sqrt(1 - len(errors) / (len(frame) if weights is None else weights.sum()))
        return model, errors

    def extract_answer(result):
        model, errors = result
        names = ["Intercept", *model.feature_names_]
        return collect_estimates(names, [model.intercept_, *model.coef_], errors)

    return Task(fit_model, extract_answer=extract_answer)
