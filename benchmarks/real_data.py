"""Real data sets. Each has a 0/1 outcome `y` and identifiers as column names, which every peer accepts."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

DEFAULT_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
DATA_DIRECTORY = Path(os.environ.get("LOGITSTAT_DATA", DEFAULT_DIRECTORY))


class MissingDataError(Exception):
    """The named file is not in DATA_DIRECTORY."""


@dataclass(frozen=True)
class Dataset:
    """A file and a model specification. `is_event` maps the column `outcome` to booleans.

    The predictors are `predictors` or, by default, all columns other than `outcome` and `excluded`.
    Numeric columns in `factors` are converted to text. Missing values are kept for each library to drop.
    """

    name: str
    file_name: str
    outcome: str
    is_event: Callable
    predictors: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    read_options: dict = field(default_factory=dict)
    is_rank_deficient: bool = False

    def load_frame(self):
        path = DATA_DIRECTORY / self.file_name
        if not path.is_file():
            raise MissingDataError(self.file_name)
        frame = pd.read_csv(path, **self.read_options)
        outcome = frame.pop(self.outcome)
        frame = frame[list(self.predictors)] if self.predictors else frame.drop(columns=list(self.excluded))
        frame = frame.astype(dict.fromkeys(self.factors, "str"))
        frame = frame.rename(columns=lambda name: name.replace(".", "_"))
        return frame.assign(y=self.is_event(outcome).astype(float).where(outcome.notna()))


def match_label(label):
    return lambda outcome: outcome == label


FERTILITY = Dataset("fertility", "fertility.csv.gz", "morekids", match_label("yes"))
BRIBERY = Dataset("bribery", "bribery.csv.gz", "f117", lambda rating: rating > 1)
POLICE_STOPS = Dataset("police_stops", "police_stops.csv.gz", "personSearch", match_label("YES"))
BANK = Dataset(
    "bank",
    "bank-additional-full.csv",
    "y",
    match_label("yes"),
    read_options={"sep": ";"},
    is_rank_deficient=True,
)
TELCO = Dataset(
    "telco",
    "telco.csv",
    "Churn",
    match_label("Yes"),
    excluded=("customerID",),
    read_options={"na_values": " "},
    is_rank_deficient=True,
)
LOANS_2019 = Dataset(
    "2019loans",
    "2019loans.csv",
    "target",
    match_label("high_risk"),
    excluded=("Unnamed: 0", "index"),
    is_rank_deficient=True,
)
ADMISSIONS = Dataset("admissions", "admissions.csv", "admit", match_label(1), factors=("rank",))
TITANIC = Dataset(
    "titanic", "titanic.csv", "Survived", match_label(1), ("Pclass", "Sex", "Age"), factors=("Pclass",)
)
LOAN_RATES = Dataset(
    "loanf", "loanf.csv", "Interest.Rate", lambda rate: rate <= 12, ("FICO.Score", "Loan.Amount")
)
NHEFS = Dataset("nhefs", "nhefs.csv", "death", match_label(1), factors=("education", "exercise", "active"))
ROTTERDAM = Dataset(
    "rotterdam", "rotterdam.csv", "death", match_label(1), excluded=("pid", "rtime", "recur", "dtime")
)
VERBAL_AGGRESSION = Dataset("verbagg", "verbagg.csv", "r2", match_label("Y"), ("Anger", "Gender", "item"))
