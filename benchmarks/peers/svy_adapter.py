"""Fit a logit under a stratified cluster design with svy."""

import numpy as np
import polars as pl
import svy
from records import Task


def create_task(predictors):
    def fit_model(table):
        sample = svy.Sample(table, svy.Design(stratum="stratum", psu="psu", wgt="w"))
        return sample.glm.fit(y="y", x=predictors, family="binomial")

    return Task(fit_model, pl.from_pandas, lambda result: np.array([row.se for row in result.coefs]))
