"""Logit fits to real data with fewer than 30,000 rows."""

from fit_cases import create_real_case
from real_data import ADMISSIONS, LOAN_RATES, LOANS_2019, NHEFS, ROTTERDAM, TELCO, TITANIC, VERBAL_AGGRESSION


def generate_cases():
    for dataset in (ADMISSIONS, TITANIC, NHEFS, LOAN_RATES, ROTTERDAM, VERBAL_AGGRESSION):
        yield create_real_case(2, dataset)
    for dataset in (TELCO, LOANS_2019):
        yield create_real_case(3, dataset)
