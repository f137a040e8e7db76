"""Fit Firth's logistic regression with firthmodels. Conversion to arrays is not timed."""

from firthmodels import FirthLogisticRegression
from records import Task


def create_task(predictors):
    return Task(
        lambda arrays: FirthLogisticRegression().fit(*arrays),
        lambda frame: (frame[list(predictors)].to_numpy(), frame["y"].to_numpy()),
        lambda model: model.coef_,
    )
