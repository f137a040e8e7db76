"""Write the simulated data sets to this file's directory: python data/simulate.py

No real borrower or patient is in them. RandomState is used because NumPy keeps its stream fixed.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import RandomState
from scipy.special import expit, logit


def simulate_loans(seed: int = 493, row_count: int = 2500) -> pd.DataFrame:
    """Simulate loans whose probability of a rate of 12% or less is exactly logistic in FICO and amount.

    The default `seed` gives a sample close to the target means, ranges and coefficients.
    """
    rng = RandomState(seed)
    fico = 5 * np.round((638 + 205 * rng.beta(2.15, 4.35, row_count)) / 5).clip(128, 166)
    amount = 25 * np.round((1000 + 34000 * rng.beta(1.1, 2.18, row_count)) / 25)
    amount[amount > 33000] = 35000  # point mass at the maximum loan amount
    logistic_noise = rng.logistic(size=row_count)
    latent_score = -60.2 + 0.0874 * fico - 0.000174 * amount + logistic_noise
    # Any decreasing function of latent_score with the value 12 at 0 keeps TF logistic. Range: 5% to 25%.
    rate = np.round(5 + 20 * expit(logit(7 / 20) - 0.24 * latent_score), 2)
    is_long_term = rng.random(row_count) < expit(-3.4 + 0.00013 * amount - 0.5 * logistic_noise)
    purposes = [
        "debt_consolidation",
        "credit_card",
        "home_improvement",
        "major_purchase",
        "business",
        "other",
    ]
    purpose = rng.choice(purposes, row_count, p=[0.52, 0.18, 0.07, 0.07, 0.04, 0.12])
    return pd.DataFrame(
        {
            "FICO": fico.astype(int),
            "Amount": amount.astype(int),
            "Rate": rate,
            "Purpose": purpose,
            "Term": np.where(is_long_term, "60 months", "36 months"),
            "TF": rate <= 12,
        }
    )


def simulate_credit(seed: int, row_count: int, unique_purpose: str, log_odds_shift: float) -> pd.DataFrame:
    """Simulate one year of borrowers.

    `unique_purpose` is a level of `purpose` that occurs only in this year. `log_odds_shift` is added to
    the log-odds of default in every row.
    """
    rng = RandomState(seed)
    creditworthiness, wealth = rng.normal(size=(2, row_count))  # latent factors
    age = (21 + 55 * rng.beta(2, 3.5, row_count)).round()
    income = np.exp(10.6 + 0.45 * wealth + 0.008 * age).round(-2)
    amount = np.exp(9.3 + 0.3 * wealth + rng.normal(0, 0.55, row_count)).clip(1000, 40000).round(-2)
    installment = (amount * rng.normal(0.032, 0.003, row_count)).round(2)
    score = (700 + 32 * creditworthiness + rng.normal(0, 22, row_count)).clip(560, 850).round()
    utilization = expit(-0.1 - 0.7 * creditworthiness + rng.normal(0, 0.8, row_count)).round(3)
    debt_to_income = (rng.gamma(5, 3.6, row_count) * np.exp(-0.15 * wealth)).round(1)
    inquiries = rng.poisson(np.exp(-0.2 - 0.35 * creditworthiness))
    home = np.array(["rent", "mortgage", "own"])[
        np.digitize(wealth + rng.normal(size=row_count), [-0.3, 1.5])
    ]
    purposes = ["debt_consolidation", "credit_card", "home_improvement", "business", unique_purpose]
    purpose = rng.choice(purposes, row_count, p=[0.5, 0.25, 0.13, 0.08, 0.04])
    log_odds = (
        log_odds_shift
        - 2.5
        - 0.016 * (score - 700)
        - 0.7 * np.log(income / 55000)
        + 0.4 * np.log(amount / 11000)
        + 0.035 * (debt_to_income - 18)
        + 6 * np.maximum(utilization - 0.65, 0)
        + 0.0016 * (age - 45) ** 2
        + 0.18 * inquiries
        + 0.3 * (home == "rent")
        + 0.7 * (purpose == "business")
    )
    return pd.DataFrame(
        {
            "score": score.astype(int),
            "income": income.astype(int),
            "amount": amount.astype(int),
            "installment": installment,
            "debt_to_income": debt_to_income,
            "utilization": utilization,
            "age": age.astype(int),
            "inquiries": inquiries,
            "open_accounts": 1 + rng.poisson(9, row_count),
            "months_at_address": rng.geometric(1 / 60, row_count),
            "home": home,
            "purpose": purpose,
            "default": np.where(rng.random(row_count) < expit(log_odds), "yes", "no"),
        }
    )


def simulate_study(seed: int = 4, row_count: int = 900, clinic_count: int = 30) -> pd.DataFrame:
    """Simulate surgical complications, with missing values, clusters and a separated level."""
    rng = RandomState(seed)
    clinic = rng.choice(clinic_count, row_count, p=rng.dirichlet(np.full(clinic_count, 12)))
    clinic_effect, keyhole_log_odds = rng.normal(0, [[0.55], [0.9]], (2, clinic_count))
    age = rng.normal(61, 12, row_count).clip(22, 92).round()
    bmi = np.exp(rng.normal(3.3, 0.16, row_count)).round(1)
    sex = rng.choice(["female", "male"], row_count)
    smoking = rng.choice(["never", "former", "current"], row_count, p=[0.5, 0.3, 0.2])
    diabetes = rng.random(row_count) < expit(-1.6 + 0.12 * (bmi - 27) + 0.02 * (age - 61))
    # Older patients get open surgery more often, so its crude and adjusted odds ratios differ.
    is_keyhole = rng.random(row_count) < expit(keyhole_log_odds[clinic] - 0.05 * (age - 61))
    surgery = np.where(is_keyhole, "keyhole", "open")
    surgery[rng.choice(row_count, 12, replace=False)] = "robotic"
    log_odds = (
        -2.1
        + clinic_effect[clinic]
        + 0.04 * (age - 61)
        + 0.06 * (bmi - 27)
        + 0.25 * (smoking == "former")
        + 0.8 * (smoking == "current")
        + 0.6 * diabetes
        + 0.7 * (surgery == "open")
    )
    complication = (rng.random(row_count) < expit(log_odds)) & (surgery != "robotic")
    return pd.DataFrame(
        {
            "clinic": [f"C{index + 1:02}" for index in clinic],
            "age": age.astype(int),
            "sex": sex,
            "bmi": pd.Series(bmi).mask(rng.random(row_count) < 0.05),
            "smoking": pd.Series(smoking).mask(rng.random(row_count) < 0.03),
            "diabetes": np.where(diabetes, "yes", "no"),
            "surgery": surgery,
            "complication": np.where(complication, "yes", "no"),
        }
    )


def simulate_datasets() -> dict[str, pd.DataFrame]:
    return {
        "loans": simulate_loans(),
        "credit_2019": simulate_credit(2019, 4000, unique_purpose="wedding", log_odds_shift=0.0),
        "credit_2020": simulate_credit(2020, 3000, unique_purpose="medical", log_odds_shift=0.35),
        "study": simulate_study(),
    }


if __name__ == "__main__":
    for name, frame in simulate_datasets().items():
        frame.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, lineterminator="\n")
