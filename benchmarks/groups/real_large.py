"""Logit fits to real data with 30,000 rows or more. The target for the geometric mean is 10."""

from dataclasses import replace

from fit_cases import create_real_case
from real_data import BANK, BRIBERY, FERTILITY, POLICE_STOPS

DATASETS = (
    FERTILITY,
    replace(FERTILITY, name="fertility, age as a factor", factors=("age",)),
    BRIBERY,
    POLICE_STOPS,
    replace(POLICE_STOPS, name="police_stops without neighborhood", excluded=("neighborhood",)),
    BANK,
    # `loan` has an aliased level and `default` a separated one, which some peers reject.
    replace(
        BANK, name="bank without loan and default", excluded=("loan", "default"), is_rank_deficient=False
    ),
)


def generate_cases():
    for dataset in DATASETS:
        yield create_real_case(4, dataset)
