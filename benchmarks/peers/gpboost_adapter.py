"""Fit a mixed logit with GPBoost, which uses the Laplace approximation and uncorrelated random effects."""

import gpboost
import numpy as np
from records import Task


def create_task(predictors, groups, slope=None, has_answer=True):
    """`slope` has a random coefficient by the first of `groups`. The answer is the likelihood."""

    def fit_model(frame):
        options = {}
        if slope:
            options = {"group_rand_coef_data": frame[slope].to_numpy(), "ind_effect_group_rand_coef": [1]}
        model = gpboost.GPModel(
            group_data=frame[list(groups)].to_numpy(), likelihood="bernoulli_logit", **options
        )
        model.fit(frame["y"].to_numpy(), np.column_stack([np.ones(len(frame)), frame[list(predictors)]]))
        model.get_coef(std_err=True)
        return model

    def read_loglik(model):
        return np.array(-model.get_current_neg_log_likelihood())

    return Task(fit_model, extract_answer=read_loglik if has_answer else None)
