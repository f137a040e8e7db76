"""Evaluation of predictions, with one class for each kind of outcome."""

from logitstat.results.evaluation.base import Evaluation
from logitstat.results.evaluation.comparison import compare_scores
from logitstat.results.evaluation.scores import evaluate, evaluate_ranking

__all__ = ["Evaluation", "compare_scores", "evaluate", "evaluate_ranking"]
