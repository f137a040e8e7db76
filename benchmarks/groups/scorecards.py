"""Developing a scorecard, and scoring one applicant. Bins differ by library, so no answer is compared."""

from dataclasses import replace

import numpy as np
import pandas as pd
from real_data import LOANS_2019
from records import Case, ExternalTask, Task

import logitstat as ls

PEER_MODULE = "peers.optbinning_adapter"
# These columns are known only after the loan is made.
POST_ORIGINATION_PREFIXES = (
    *("out_prncp", "total_pymnt", "total_rec_", "recoveries", "collection_recovery_fee", "last_pymnt_amnt"),
    *("pymnt_plan", "hardship_flag", "debt_settlement_flag"),
)


def load_applications():
    frame = LOANS_2019.load_frame()
    return frame.loc[:, ~frame.columns.str.startswith(POST_ORIGINATION_PREFIXES)]


def simulate_applications(row_count=200_000, column_count=50):
    """The effects decline to 0, so the screening keeps about half of the columns."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(column_count, row_count))
    is_event = generator.logistic(size=row_count) < np.linspace(0.35, 0, column_count) @ x - 2
    return pd.DataFrame(x.T).add_prefix("x").assign(y=is_event.astype(float))


def fit_card(frame):
    return ls.fit_scorecard("y ~ .", frame)


def generate_cases():
    peers = {"optbinning": ExternalTask(PEER_MODULE, ("fit",))}
    development = Case("Scorecard, 2019loans", 10, load_applications, Task(fit_card), peers)
    yield development
    yield replace(development, name="Scorecard, 200,000 × 50", load_data=simulate_applications)
    yield Case(
        "Scorecard, one applicant",
        10,
        load_applications,
        Task(lambda pair: pair[0].predict_points(pair[1]), lambda frame: (fit_card(frame), frame[:1].copy())),
        {"optbinning": ExternalTask(PEER_MODULE, ("score",))},
    )
