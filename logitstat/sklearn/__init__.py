"""LogitClassifier: Logit and MNLogit with scikit-learn's estimator interface."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitstat.errors import DataError, FormulaError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.limits import remove_boundary_rows
from logitstat.formula.design import Design
from logitstat.frames.columns import Column, to_level_key
from logitstat.frames.frame import Frame, read_frame, read_matrix
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.prediction import predict_mean
from logitstat.linalg.block import Block
from logitstat.models import Logit, MNLogit
from logitstat.results.base import complete_estimate
from logitstat.results.loading import build_results
from logitstat.results.predictions import PredictionOptions, prepare_rows
from logitstat.sklearn.scope import FormulaScope
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.imports import import_optional
from logitstat.utils.typing import Array, TableData
from logitstat.utils.validation import validate_choice

import_optional("sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

_OUTCOME_NAME_PATTERN = re.compile(r"\s*(?:`([^`]+)`|([^~(`]*?))\s*~")
_OUTCOME_EXPRESSION_PATTERN = re.compile(r"[^~]*\)\s*~")
_NUMERIC_DTYPES = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.int64))


class LogitClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression for Pipeline and GridSearchCV, unpenalized by default.

    Parameters
    ----------
    formula : str, optional
        Such as "a + C(b)". A name on the left of "~" only labels the outcome, which is always `fit`'s y.
        An array's columns are x0, x1... Without a formula, every column is used, and must be numeric.
    strength : float, "cv" or "cv_1se", optional
        As for `fit_penalized`, with two classes. None and 0 are no penalty.
    l1_ratio : float
        With a penalty, 1 is the lasso and 0 is ridge.
    method : {"irls", "firth"}
        As for `fit`.
    fit_intercept : bool
        False omits the intercept, as "- 1" in the formula does.
    missing : {"raise", "drop"}
        What `fit` does with incomplete rows. Prediction always raises an error for them.
    unseen : {"raise", "reference"}
        What prediction does with a level that is absent from the training data.
    variables : dict, optional
        Functions and values that the formula names. By default, those of the calling code. Pass them if
        the formula is first set in another process, as in a parallel search over formulas.

    Attributes
    ----------
    result_ : Results
        The fit, with its summary, odds ratios and plots. A pickled classifier has no training rows, so
        after unpickling, this behaves as a loaded model.
    classes_ : array
        Sorted. With two classes, the second is the event. With more, the first is the base class.
    coef_, intercept_ : arrays
        One row for two classes, and otherwise one for each class, with zeros for the base class. If each
        feature has exactly one coefficient, the columns are in the order of the features. Otherwise they
        follow `result_.params`. A coefficient is 0 if aliased, and not finite if separated.

    Examples
    --------
    >>> import logitstat as ls
    >>> from logitstat.sklearn import LogitClassifier
    >>> loans = ls.datasets.load("loans")
    >>> classifier = LogitClassifier("FICO + Amount").fit(loans, loans["TF"])
    >>> classifier.predict_proba({"FICO": 720, "Amount": 10_000}).round(2)
    array([[0.28, 0.72]])
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        strength: float | Literal["cv", "cv_1se"] | None = None,
        l1_ratio: float = 1.0,
        method: Literal["irls", "firth"] = "irls",
        fit_intercept: bool = True,
        missing: Literal["raise", "drop"] = "raise",
        unseen: Literal["raise", "reference"] = "raise",
        variables: Mapping[str, object] | None = None,
    ) -> None:
        self.formula = formula
        self.strength = strength
        self.l1_ratio = l1_ratio
        self.method = method
        self.fit_intercept = fit_intercept
        self.missing = missing
        self.unseen = unseen
        self.variables = variables
        self._scope = FormulaScope.capture_variables(formula)

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        # A fitted search is pickled with its unfitted template, so the template shares the scope from
        # which a clone discards the names of columns.
        self._scope.variables = clone._scope.variables | self._scope.variables
        clone._scope = self._scope
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._supports_multiclass
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "result_" in state:
            with enter_call_context():
                estimate = remove_boundary_rows(complete_estimate(self.result_._fitted))
            state["result_"] = build_results(FittedModel(estimate))
            state["_scope"] = self._scope.exclude_row_data(self._training_row_count)
        return state

    @property
    def _is_penalized(self) -> bool:
        return self.strength is not None and self.strength != 0

    @property
    def _supports_multiclass(self) -> bool:
        return not self._is_penalized and self.method != "firth"

    @enter_call_context("Fitting")
    def fit(self, X: TableData, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit Logit, or MNLogit if y has more than two classes.

        Parameters
        ----------
        X : frame or array
        y : array
            Matched to the rows by position, as everywhere in scikit-learn.
        sample_weight : array, optional
            Integers are frequency weights, and other values are sampling weights. The difference affects
            only the standard errors and tests of `result_`.
        """
        validate_choice("missing=", self.missing, ["raise", "drop"])
        validate_choice("unseen=", self.unseen, ["raise", "reference"])
        if self._is_penalized and self.method != "irls":
            raise DataError(f"strength= cannot be combined with method={self.method!r}. Remove one of them.")
        frame = self._read_features(X, is_fitting=True)
        class_indices, classes = _encode_target(y, len(frame))
        weight_keywords = _read_sample_weight(sample_weight, len(frame))
        weights = next(iter(weight_keywords.values()), None)
        weighted_classes = classes
        if weights is not None:
            weighted_classes = classes[np.bincount(class_indices, weights != 0) > 0]
        if len(weighted_classes) < 2:
            raise DataError(
                f"y has only one class ({format_list(weighted_classes)}). A classifier requires two."
            )
        if len(weighted_classes) > 2 and not self._supports_multiclass:
            raise DataError(
                "Only binary classification is supported with a penalty or Firth's method. "
                "Remove strength= and method=, or wrap the classifier in OneVsRestClassifier."
            )

        outcome_name, formula = self._build_formula(frame, y)
        outcome = Column(class_indices, None, "category", classes.tolist())
        frame = frame.replace_columns({outcome_name: outcome})
        caller_variables = FormulaScope.capture_variables(self.formula).variables
        variables = caller_variables | self._scope.variables | dict(self.variables or {})
        self._scope.discard_columns(frame.names)
        model_class: Any = (
            MNLogit if len(weighted_classes) > 2 else partial(Logit, event=weighted_classes.tolist()[1])
        )
        model = model_class(formula, frame, variables=variables, **weight_keywords)
        if self.missing == "raise" and (sample := model._read_dataset().sample).dropped_count:
            raise DataError(
                f"X has missing values (NaN) in {format_list(sample.missing_counts, quote=False)}. "
                "Add an imputer before the classifier, or pass missing='drop'."
            )
        self.result_ = (
            model.fit_penalized(self.strength, self.l1_ratio)
            if self._is_penalized
            else model.fit(self.method)
        )
        self._training_row_count = len(frame)
        self._set_coefficients(classes)
        return self

    def predict_proba(self, X: TableData) -> Array:
        """Return the probabilities of `classes_`, `(row_count, class_count)`. They are always finite."""
        return self._predict_rows(_predict_class_probabilities, X).T

    def decision_function(self, X: TableData) -> Array:
        """Return the log-odds of the event, or of each class against the base. ±1e100 represents infinity."""
        log_odds = self._predict_rows(_predict_log_odds, X)
        return log_odds[0] if len(log_odds) == 1 else log_odds.T

    def predict(self, X: TableData) -> Array:
        """Return the most probable class of each row."""
        log_odds = self.decision_function(X)
        return self.classes_.take(log_odds > 0 if log_odds.ndim == 1 else log_odds.argmax(axis=1))

    def _read_features(self, X: Any, is_fitting: bool) -> Frame:
        """Return X as named columns, without copying or scanning it: the model does both."""
        has_column_names = isinstance(X, Mapping) or hasattr(X, "columns")
        if self.formula is not None and has_column_names:  # columns are matched by name, in any order
            frame = read_frame(X)
            if is_fitting:
                # scikit-learn cannot read the feature names of a dict.
                header = pd.DataFrame(columns=frame.names) if isinstance(X, Mapping) else X
                validate_data(self, header, skip_check_array=True)
                self._feature_names = frame.names
            return frame
        is_numeric_frame = (
            isinstance(X, pd.DataFrame) and X.size and all(dtype.kind in "iuf" for dtype in X.dtypes)
        )
        values = X if is_numeric_frame else self._convert_to_array(X)
        # Without feature names on either side, validate_data would only compare the column counts.
        has_same_layout = (
            values is X and not has_column_names and X.shape[1] == getattr(self, "n_features_in_", 0)
        )
        if not has_same_layout or hasattr(self, "feature_names_in_"):
            validate_data(self, X if has_column_names else values, skip_check_array=True, reset=is_fitting)
        if is_fitting:
            default_names = [f"x{index}" for index in range(values.shape[1])]
            self._feature_names = tuple(getattr(self, "feature_names_in_", default_names))
        if is_numeric_frame:
            return replace(read_frame(X), names=self._feature_names)
        return read_matrix(values, self._feature_names)

    def _convert_to_array(self, X: Any) -> Array:
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _NUMERIC_DTYPES:
            return X  # check_array would return it unchanged
        if isinstance(X, pd.DataFrame):
            _reject_text_columns(X)
        dtypes = list(_NUMERIC_DTYPES) if self.formula is None else None
        return check_array(X, dtype=dtypes, ensure_all_finite=False, estimator=self)

    def _build_formula(self, frame: Frame, y: object) -> tuple[str, str]:
        """Return the outcome's name, and the formula with that name on the left."""
        if not isinstance(self.formula, str | None):
            raise FormulaError(f"formula must be a string such as 'a + b', or None, not {self.formula!r}.")
        predictors = "." if self.formula is None else self.formula
        if _OUTCOME_EXPRESSION_PATTERN.match(predictors):
            raise FormulaError(
                "The formula's left side must be a name. Compute the outcome, and pass it as y."
            )
        if match := _OUTCOME_NAME_PATTERN.match(predictors):
            predictors = predictors[match.end() :]
        if not (name := match and (match[1] or match[2])):
            name = getattr(y, "name", None)
            name = name if isinstance(name, str) and name.isidentifier() else "y"
            while name in frame.names:  # the outcome must not replace a feature of the same name
                name += "_"
        quoted_name = name if name.isidentifier() else f"`{name}`"
        return name, f"{quoted_name} ~ {predictors.strip()}{'' if self.fit_intercept else ' - 1'}"

    def _set_coefficients(self, classes: Array) -> None:
        fitted = self.result_._fitted
        estimate, design = fitted.estimate, fitted.estimate.design
        # A class is absent from the fit if all its rows were dropped or had weight 0.
        self.classes_ = classes[[to_level_key(label) in design.outcome.labels for label in classes.tolist()]]
        params = fitted.coefficients.value.reshape(-1, len(design.names)).copy()
        params[:, list(estimate.aliased_columns)] = 0.0
        if estimate.classes:
            params = np.vstack([np.zeros(len(design.names)), params])
        has_intercept = not design.terms[0].factors  # a constant feature has an ordinary coefficient
        self.intercept_ = params[:, 0] if has_intercept else np.zeros(len(params))
        self.coef_ = params[:, _order_coefficients(design, self._feature_names)]

    @enter_call_context("Predicting")
    def _predict_rows(self, function: Callable[[Estimate, Block], Array], X: TableData) -> Array:
        check_is_fitted(self, "result_")
        frame = self._read_features(X, is_fitting=False)
        rows = prepare_rows(self.result_._fitted, frame, PredictionOptions(self.unseen))
        values = rows.apply_function(function)
        if (is_incomplete := np.isnan(values[0])).any():
            raise DataError(
                f"X has missing values (NaN) in {format_count(is_incomplete.sum(), 'row')} (index "
                f"{format_list(frame.index[is_incomplete], 4)}). Drop those rows, or add an imputer before "
                "the classifier."
            )
        return values


def _predict_class_probabilities(estimate: Estimate, block: Block) -> Array:
    means = predict_mean(estimate, block, strict=False)
    if len(means) > 1:
        return means
    probabilities = np.empty((2, len(block)))
    np.subtract(1, means[0], out=probabilities[0])
    probabilities[1] = means[0]
    return probabilities


def _predict_log_odds(estimate: Estimate, block: Block) -> Array:
    return estimate.family.compute_limit_predictor(replace(block, exact_ties=True), estimate.params)


def _order_coefficients(design: Design, feature_names: Sequence[str]) -> list[int]:
    """Return the design columns of `coef_`: in feature order, if they match the features one to one."""
    terms = [term for term in design.terms if term.factors]
    columns = [column for term in terms for column in term.columns]
    column_by_feature = {}
    for term in terms:
        sources = {source for name in term.factors for source in design.factors[name].info.columns}
        if len(sources) == len(term.columns) == 1:
            column_by_feature[sources.pop()] = term.start
    if len(columns) == len(feature_names) and column_by_feature.keys() == set(feature_names):
        return [column_by_feature[name] for name in feature_names]
    return columns


def _reject_text_columns(X: pd.DataFrame) -> None:
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        if any(isinstance(value, str) for value in column.dropna().head(1)):
            raise DataError(f"{name} holds text. To use it as a factor, pass a formula, such as formula='.'.")


def _encode_target(y: ArrayLike | None, row_count: int) -> tuple[Array, Array]:
    """Return each row's index into the sorted classes, and the classes."""
    if y is None:
        raise DataError("LogitClassifier requires y to be passed, but the target y is None.")
    target = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(target) != row_count:
        raise DataError(f"y has {len(target):,} values, but X has {row_count:,} rows.")
    class_indices, classes = pd.factorize(target, sort=True)
    if (class_indices < 0).any():
        raise DataError("Input y contains NaN. Drop the rows whose class is missing.")
    if classes.dtype.kind not in "biu":  # integers are always valid classes
        assert_all_finite(classes, input_name="y")
        # Only the distinct values are checked. Each is repeated, since scikit-learn warns if all are unique.
        check_classification_targets(np.repeat(classes, 2))
    return class_indices, classes


def _read_sample_weight(sample_weight: ArrayLike | None, row_count: int) -> dict[str, Array]:
    """Return the model's weight keyword, if there are weights."""
    if sample_weight is None:
        return {}
    weights = np.asarray(sample_weight, dtype=float)
    weights = weights if weights.ndim else np.full(row_count, weights)
    if weights.shape != (row_count,) or not weights.any() or not ((weights >= 0) & (weights < np.inf)).all():
        raise DataError(
            f"sample_weight must have {row_count:,} finite, non-negative values, which are not all zero."
        )
    return {"sampling_weights" if (weights % 1).any() else "freq_weights": weights}
