"""Logistic regression for people who must explain and defend the result."""

from logitstat import datasets
from logitstat.errors import (
    CollinearityWarning,
    ConvergenceError,
    DataError,
    FormulaError,
    LogitstatError,
    PredictionRangeWarning,
    ResamplingWarning,
    SeparationWarning,
    UnseenValueWarning,
)
from logitstat.models import OLS, Binomial, ConditionalLogit, Logit, MNLogit, OrderedLogit, Poisson, Probit
from logitstat.models.scorecard import fit_scorecard, screen_variables
from logitstat.results.base import Results
from logitstat.results.loading import load
from logitstat.scales import logit, odds, odds_to_probability, sigmoid
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.version import __version__ as __version__
lazy from logitstat.report.table import Table
lazy from logitstat.results.comparison import compare, lr_test
lazy from logitstat.results.evaluation import Evaluation, compare_scores, evaluate, evaluate_ranking
lazy from logitstat.results.imputations import Imputations, impute_missing
lazy from logitstat.results.sample_table import describe_sample
lazy from logitstat.results.scorecard import Scorecard

__all__ = [
    "OLS",
    "Binomial",
    "CollinearityWarning",
    "ConditionalLogit",
    "ConvergenceError",
    "DataError",
    "Evaluation",
    "FormulaError",
    "Imputations",
    "Logit",
    "LogitstatError",
    "MNLogit",
    "OrderedLogit",
    "Poisson",
    "PredictionRangeWarning",
    "Probit",
    "ResamplingWarning",
    "Results",
    "Scorecard",
    "SeparationWarning",
    "SurveyDesign",
    "Table",
    "UnseenValueWarning",
    "compare",
    "compare_scores",
    "datasets",
    "describe_sample",
    "evaluate",
    "evaluate_ranking",
    "fit_scorecard",
    "impute_missing",
    "load",
    "logit",
    "lr_test",
    "odds",
    "odds_to_probability",
    "screen_variables",
    "sigmoid",
]
