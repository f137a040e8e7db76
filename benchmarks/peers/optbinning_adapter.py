"""Develop a scorecard with optbinning, at the information value and the scale of `fit_scorecard`."""

from optbinning import BinningProcess, Scorecard
from records import Task
from sklearn.linear_model import LogisticRegression

SCALE = {"pdo": 20, "odds": 50, "scorecard_points": 600}


def split_frame(frame):
    predictors = frame.drop(columns="y")
    text_names = [name for name, dtype in predictors.dtypes.items() if dtype.kind not in "iuf"]
    return predictors.astype(dict.fromkeys(text_names, object)), frame["y"].astype(int), text_names


def fit_card(arguments):
    predictors, outcome, text_names = arguments
    criteria = {"iv": {"min": 0.02}}
    binning = BinningProcess(list(predictors), categorical_variables=text_names, selection_criteria=criteria)
    return Scorecard(binning, LogisticRegression(max_iter=1000), "pdo_odds", SCALE).fit(predictors, outcome)


def prepare_applicant(frame):
    arguments = split_frame(frame)
    return fit_card(arguments), arguments[0][:1].copy()


def create_task(kind):
    if kind == "fit":
        return Task(fit_card, split_frame)
    return Task(lambda pair: pair[0].score(pair[1]), prepare_applicant)
