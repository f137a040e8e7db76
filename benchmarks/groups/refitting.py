"""Procedures that fit many models to real data. A case without peers has a ratio only with --baseline."""

import numpy as np
import pandas as pd
from answers import convert_to_array
from peers import r_adapter
from real_data import BANK, LOANS_2019
from records import Case, Task

import logitstat as ls


def encode_with_folds(frame):
    return pd.get_dummies(frame, drop_first=True, dtype=float).assign(fold=np.arange(len(frame)) % 5 + 1)


def generate_cases():
    glmnet = r_adapter.create_task(
        "cv.glmnet(design, frame$y, family = 'binomial', foldid = frame$fold, thresh = 1e-9)",
        "library(glmnet); design <- as.matrix(frame[, !names(frame) %in% c('fold', 'y')])",
        encode_with_folds,
        has_answer=False,
    )
    yield Case(
        "2019loans, lasso with 5-fold cross-validation",
        2,
        LOANS_2019.load_frame,
        Task(lambda frame: ls.Logit("y ~ .", frame).fit_penalized(folds=5, disp=0)),
        {"R glmnet": glmnet},
    )
    selection = Task(
        lambda frame: ls.Logit("y ~ .", frame).select("bic", disp=0),
        extract_answer=lambda result: convert_to_array([result.bic, len(result.params)]),
    )
    yield Case('2019loans, select("bic")', None, LOANS_2019.load_frame, selection, baseline_target=50)
    intervals = Task(
        lambda frame: ls.Logit("y ~ .", frame).fit(method="firth", disp=0).conf_int(),
        extract_answer=convert_to_array,
    )
    yield Case("bank, Firth profile intervals", None, BANK.load_frame, intervals, baseline_target=5)
    lasso = Task(
        lambda frame: ls.Logit("y ~ .", frame).fit_penalized(folds=10, disp=0),
        extract_answer=lambda result: convert_to_array(result.strength),
    )
    yield Case("bank, lasso with 10-fold cross-validation", None, BANK.load_frame, lasso, baseline_target=5)
