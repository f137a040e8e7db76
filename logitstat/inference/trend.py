"""The test for a linear trend across the levels of an ordered factor."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from logitstat.errors import DataError
from logitstat.formula.expressions import evaluate_factor
from logitstat.frames.columns import Column, to_level_key
from logitstat.inference.anova import TestMethod, compute_joint_test, select_test_fit
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import Test
from logitstat.inference.reparameterization import get_variable_factors, replace_factors
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import Array, Label

NUMBER_PATTERN = re.compile(r"((?<![\w.])-)?(\d+(\.\d+)?|\b[Ii]nf\b)")

type TrendScores = Mapping[Label, float] | Sequence[float] | Array | pd.Series


def compute_trend_test(
    fitted: FittedModel, variable: str, scores: TrendScores | None = None, test: TestMethod | None = None
) -> Test:
    """Refit with the factor replaced by the score of each row's level, and test that slope.

    The default scores are equally spaced. For one predictor of a logit, this is the likelihood-ratio
    counterpart of the Cochran-Armitage test.
    """
    design = fitted.require_representative_dataset("test_trend()").design
    is_wald = select_test_fit(fitted, test) is None
    factors = get_variable_factors(design, variable)
    terms = [term for term in design.predictors if any(factor.name in term.factors for factor in factors)]
    if len(terms) != 1 or len(terms[0].factors) > 1:
        raise DataError(
            f"test_trend() requires one term without interactions, but {variable} enters through "
            f"{format_list((term.name for term in terms), quote=False)}. Fit only its main effect."
        )
    (factor,) = factors
    coding = design.codings[factor.name]
    if coding.levels is None and coding.column_count > 1:
        raise DataError(
            f"test_trend() requires a factor, but {factor.name} is a numeric basis. "
            f"Use test_nonlinearity({variable!r}) or anova()."
        )

    def apply_scores(dataset: MemoryDataset) -> MemoryDataset:
        column = evaluate_factor(factor, dataset.frame, design.functions)
        return replace_factors(dataset, {factor.name: _assign_scores(variable, column, scores)})

    if coding.levels is not None or scores is not None:  # a numeric column already holds its scores
        fitted = fitted.refit_dataset("test_trend()", apply_scores)
        terms = [term for term in fitted.estimate.design.predictors if term.factors == (factor.name,)]
    return compute_joint_test(fitted.estimate, None if is_wald else fitted.fit, terms)


def _assign_scores(variable: str, column: Column, scores: TrendScores | None) -> Array:
    """Return the score of each row, `(row_count,)`."""
    column = column.to_levels()
    codes, inverse = np.unique(column.values, return_inverse=True)
    levels = [column.levels[code] for code in codes]
    if isinstance(scores, Mapping | pd.Series):
        scores_by_key = {to_level_key(level): score for level, score in scores.items()}
        if unscored_levels := [level for level in levels if to_level_key(level) not in scores_by_key]:
            raise DataError(
                f"scores= has no entry for these levels of {variable}: {format_list(unscored_levels)}."
            )
        level_scores = [scores_by_key[to_level_key(level)] for level in levels]
        return _validate_scores(variable, level_scores, len(levels))[inverse]
    # An ordered level without rows keeps its position, so that the spacing is as declared.
    positions = codes if column.is_ordered else _rank_levels(variable, levels)
    if scores is None:
        return positions[inverse].astype(float)
    return _validate_scores(variable, scores, len(levels))[positions.argsort().argsort()][inverse]


def _rank_levels(variable: str, levels: list[Label]) -> Array:
    """Rank numbers, dates, intervals, or labels that differ only in their numbers, such as Q1 to Q4."""
    keys = levels
    if len(levels) > 2 and any(isinstance(level, str) for level in levels):
        labels = list(map(str, levels))
        keys = [tuple(float(match[0]) for match in NUMBER_PATTERN.finditer(label)) for label in labels]
        if len({NUMBER_PATTERN.sub("0", label) for label in labels}) > 1 or len(set(keys)) < len(keys):
            raise DataError(
                f"The levels of {variable} have no stated order: {format_list(levels)}. Make it an ordered "
                "categorical, or pass scores= as a dict from each level to a number."
            )
    return pd.Index(keys, tupleize_cols=False).argsort().argsort()


def _validate_scores(variable: str, scores: Sequence[float] | Array, level_count: int) -> Array:
    values = np.asarray(scores)
    is_numeric = values.dtype.kind in "iuf" and values.shape == (level_count,)
    if not is_numeric or not 0 < np.ptp(values) < np.inf:
        raise DataError(
            f"scores= must have one finite number for each of the {level_count} levels of {variable}, "
            f"and they must not all be equal. Received {scores!r}."
        )
    return values.astype(float)
