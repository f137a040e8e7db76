"""The public interface of every model: it reads the data, and builds and applies a FitProcedure."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self, cast

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimator, Fit, get_coefficient_names
from logitstat.estimation.procedure import FitProcedure
from logitstat.estimation.registry import ModelInfo
from logitstat.formula.outcome import OutcomeKind
from logitstat.inference.fitted_model import FittedModel
from logitstat.models.arguments import (
    CorrelationStructure,
    FitMethod,
    apply_gee_options,
    build_estimator,
    build_options,
    validate_keywords,
)
from logitstat.models.covariance_choice import (
    CovarianceType,
    build_covariance_estimator,
    get_cluster_argument,
)
from logitstat.models.imputed_input import (
    bind_completed_data,
    find_named_columns,
    read_completed_data,
    validate_observed_columns,
)
from logitstat.results.base import Results
from logitstat.results.loading import build_results
from logitstat.solvers.maximum_likelihood import DEFAULT_MAX_ITERATIONS
from logitstat.sources.base import Dataset
from logitstat.sources.memory import MemoryDataset, require_in_memory
from logitstat.sources.model_input import ModelInput, read_model_input
from logitstat.sources.survey_design import SurveyDesign
from logitstat.utils.call_context import enter_call_context
from logitstat.utils.typing import ColumnArgument, ColumnValues, TableData
from logitstat.utils.validation import ensure_list, validate_choice
lazy from logitstat.imputation.compatibility import validate_compatibility
lazy from logitstat.imputation.completed_data import CompletedData
lazy from logitstat.inference.pooled_model import fit_pooled_model
lazy from logitstat.model_selection.bootstrap import BootstrapRefits
lazy from logitstat.model_selection.cross_validation import predict_out_of_fold
lazy from logitstat.model_selection.folds import prepare_folds
lazy from logitstat.model_selection.p_value_selection import CoefficientSigns, PValueSelection
lazy from logitstat.model_selection.penalty import TUNING_RULES, ElasticNet, TunedElasticNet
lazy from logitstat.model_selection.stepwise import Stepwise
lazy from logitstat.results.evaluation import Evaluation
lazy from logitstat.results.scoring import evaluate_predictions, read_observations
lazy from logitstat.sources.imputed import ImputedDatasets, interleave_imputations

FIT_KEYWORDS = (
    "method",
    "cov_type",
    "cov_kwds",
    "maxiter",
    "disp",
    "quadrature_points",
    "correlation",
    "time",
)


class Model[ResultT: Results]:
    """The arguments and methods of every model.

    Parameters
    ----------
    formula : str, or the outcome's values
        Such as "y ~ x + C(g)", or "y ~ x + (1 | clinic)" with a random intercept.
        With the outcome's values, `data` is X, used as given.
    data : pandas, polars, Arrow or Dask frame, or dict
        It is never changed. The result of `impute_missing`, or a list of completed frames, is pooled.
    reference : dict, optional
        The reference level of some factors, as in {"grade": "B"}.
    freq_weights : str, Series or array, optional
        How many identical observations each row represents.
    sampling_weights : str, Series or array, optional
        Inverse probabilities of selection. Standard errors are then design-based.
    offset : str, Series or array, optional
        A column or an expression, added to the linear predictor.
    clusters : str, Series or array, optional
        Each row's cluster. Standard errors are then clustered, and folds keep clusters together.
        A list of two columns gives two-way clustering.
    survey : SurveyDesign, optional
        The weights, strata and clusters of a complex sample, or its replicate weights.
    subpopulation : str, Series or array, optional
        The rows to fit: an expression such as "age >= 60 and sex == 'female'", a Boolean column, or its
        values. The other rows stay in the survey design, as its standard errors require.
    missing : {"drop", "raise"}
        How to handle incomplete rows.
    variables : dict, optional
        Functions and values that the formula names. By default, those of the calling code.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Logit("TF ~ FICO + Term", ls.datasets.load("loans"), reference={"Term": "60 months"}).exog_names
    ['Intercept', 'Term[T.36 months]', 'FICO']
    """

    _completed: CompletedData | None = None

    @enter_call_context("Reading")
    def _read_arguments(
        self,
        info: ModelInfo,
        outcome_kind: OutcomeKind,
        formula: str | ColumnValues,
        data: TableData,
        own_keywords: Mapping[str, object],
        common_keywords: Mapping[str, object],
    ) -> None:
        options = build_options(info, outcome_kind, own_keywords, common_keywords)
        completed = read_completed_data(formula, data)
        if completed is not None:
            data = interleave_imputations(completed.frame, completed.columns)
        model_input = read_model_input(
            formula,
            data,
            options,
            common_keywords.get("variables"),
            cast("SurveyDesign | None", common_keywords.get("survey")),
            cast("ColumnArgument | None", common_keywords.get("subpopulation")),
        )
        if completed is not None:
            model_input, self._completed = bind_completed_data(model_input, completed), completed
        self._set_input(info, model_input, common_keywords.get("clusters"))

    def _set_input(self, info: ModelInfo, model_input: ModelInput, clusters: object) -> None:
        self._input: ModelInput | None = model_input
        self._spec = self._input.spec
        self._info = info.add_random_effects() if self._spec.random_terms else info
        self._clusters = cast("ColumnArgument | None", copy.copy(clusters))
        self._dataset: Dataset | None = None
        # The model of a result keeps the estimator and the candidate terms, so that folds can repeat them.
        self._origin: tuple[Estimator, Dataset] | None = None
        # A later keyword can exclude a column from ".", so such a formula is read on demand.
        if self._input.is_in_memory and not self._spec.dot_columns:
            self._build_dataset()

    def __getstate__(self) -> dict[str, object]:
        # A pickle can lose the task graph of a Dask dataset, which the input can provide again.
        is_lazy = self._input is not None and not self._input.is_in_memory
        return self.__dict__ | ({"_dataset": None} if is_lazy else {})

    def _read_dataset(self, *excluded: object) -> Dataset:
        """Return the dataset, for a procedure that cannot be pooled over imputations."""
        if self._completed is not None:
            raise DataError(
                "Selection, penalties and validation are not available for multiply imputed data: each "
                "imputation would give another model, and was imputed with the outcomes of the held-out "
                "rows. Use fit() with the terms stated, and test them with anova()."
            )
        return self._build_dataset(*excluded)

    @enter_call_context("Reading")
    def _build_dataset(self, *excluded: object) -> Dataset:
        """Return the dataset. Columns that keywords name, in `excluded`, are removed from "."."""
        spec = self._spec
        cluster_names = list_column_names(self._clusters)
        if names := spec.dot_columns & cluster_names.union(*map(list_column_names, excluded)):
            terms = [term for term in spec.terms if names.isdisjoint(term)]
            spec = replace(
                spec.select_terms(terms), formula=spec.formula, dot_columns=spec.dot_columns - names
            )
        is_default = names <= cluster_names
        if self._dataset is not None:
            return self._dataset if is_default else self._dataset.rebuild_design(spec)
        assert self._input is not None
        dataset = self._input.read_dataset(spec)
        dataset = dataset if self._clusters is None else dataset.add_clusters(self._clusters)
        if is_default:
            self._dataset = dataset
        return dataset

    def _apply_estimator(
        self, estimator: Estimator, dataset: Dataset, cov_type: CovarianceType | None = None
    ) -> ResultT:
        covariance_estimator = build_covariance_estimator(self._info, estimator, dataset, cov_type)
        procedure = FitProcedure(self._info, estimator, covariance_estimator)
        if self._completed is not None:
            return self._fit_imputations(procedure, require_in_memory(dataset, "Pooling"), self._completed)
        fit = procedure.fit(dataset)
        final_dataset = fit.dataset.drop_unused_columns()
        model = self._copy_with_dataset(final_dataset)
        model._origin = estimator, final_dataset if fit.dataset is dataset else dataset.drop_unused_columns()
        fitted = FittedModel(fit.estimate, replace(fit, dataset=final_dataset))
        return cast("ResultT", build_results(fitted, model))

    def _build_bootstrap_refits(self, fit: Fit) -> BootstrapRefits:
        assert self._origin is not None
        estimator, dataset = self._origin
        procedure = FitProcedure(self._info, estimator)
        return BootstrapRefits(procedure, require_in_memory(dataset, "validate_bootstrap()"), fit)

    def _fit_imputations(
        self, procedure: FitProcedure, dataset: MemoryDataset, completed: CompletedData
    ) -> ResultT:
        datasets = ImputedDatasets.from_dataset(dataset, completed.columns, completed.imputation_count)
        notes = [] if completed.model is None else validate_compatibility(completed.model, dataset)
        model = self._copy_with_dataset(datasets.interleaved)
        model._completed = replace(completed, frame=datasets.interleaved.original, columns=datasets.columns)
        return cast("ResultT", build_results(fit_pooled_model(procedure, datasets, notes), model))

    def _copy_with_dataset(self, dataset: Dataset) -> Self:
        """Return the model of a result, which keeps only the columns of `dataset`."""
        model = copy.copy(self)
        model._spec, model._input, model._clusters, model._dataset = dataset.spec, None, None, dataset
        return model

    @property
    def formula(self) -> str:
        """The formula as it was typed; empty for the array form."""
        return self._spec.formula

    @property
    def endog_names(self) -> str:
        """The outcome's name."""
        return self._spec.roles["outcome"].name

    @property
    def exog_names(self) -> list[str]:
        """The coefficients' names."""
        design = self._build_dataset().design
        return list(dict.fromkeys(get_coefficient_names(design, self._info.build_family(design))))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.formula or self.endog_names!r}); call .fit() for the results"

    def fit(
        self,
        method: FitMethod = "irls",
        cov_type: CovarianceType | None = None,
        cov_kwds: Mapping[str, ColumnArgument] | None = None,
        maxiter: int = DEFAULT_MAX_ITERATIONS,
        disp: int | None = None,
        *,
        quadrature_points: int | None = None,
        correlation: CorrelationStructure | None = None,
        time: ColumnArgument | None = None,
        **unknown: object,
    ) -> ResultT:
        """Fit the model by maximum likelihood.

        Parameters
        ----------
        method : {"irls", "firth", "gee"}
            Firth's method, for Logit, gives finite and less biased estimates on small or separated data.
            "gee" solves generalized estimating equations, and requires `clusters`.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "CR3"}, optional
            By default, clustered if the model has `clusters`, and otherwise model-based.
            Sampling weights always give design-based errors, and require the default or "cluster".
            For Poisson, the default is HC0. HC2 and HC3 are for generalized linear models and OLS.
            CR3 is the cluster jackknife, for few or unequal clusters.
        cov_kwds : dict, optional
            For clusters, {"groups": a column's name or its values}.
        maxiter : int
            A fit that needs more steps raises ConvergenceError.
        disp : int, optional
            By default a progress bar appears after two seconds; 0 disables it, and 1 shows it immediately.
        quadrature_points : int, optional
            For a mixed model. By default, one scalar random effect gets enough points for stable estimates.
            1 is the Laplace approximation, which other structures always use.
        correlation : {"exchangeable", "independence", "ar1", "unstructured"}, optional
            The working correlation of GEE; exchangeable by default.
        time : str, Series or array, optional
            Each row's time within its cluster, which "ar1" and "unstructured" require.

        Returns
        -------
        Results

        Examples
        --------
        >>> import logitstat as ls
        >>> model = ls.Logit("complication ~ age + sex", ls.datasets.load("study"))
        >>> model.fit(cov_type="cluster", cov_kwds={"groups": "clinic"}).cov_type
        'cluster'
        """
        validate_keywords("fit", unknown, FIT_KEYWORDS)
        estimator = build_estimator(self._info, method, maxiter, quadrature_points)
        clusters = get_cluster_argument(cov_type, cov_kwds)
        if self._completed is not None:
            columns = find_named_columns(clusters=self._clusters, cov_kwds=clusters, time=time)
            validate_observed_columns(self._completed, columns)
        with enter_call_context("Fitting", disp):
            dataset = self._build_dataset(clusters)
            if clusters is not None and dataset.survey is not None:
                raise DataError(
                    "survey= describes the whole design, so the clusters belong in it, not in cov_kwds=."
                )
            dataset = dataset if clusters is None else dataset.add_clusters(clusters)
            return self._apply_estimator(*apply_gee_options(estimator, dataset, correlation, time), cov_type)

    def fit_penalized(
        self,
        strength: Literal["cv", "cv_1se"] | float = "cv",
        l1_ratio: float = 1.0,
        folds: int | ColumnArgument = 10,
        groups: ColumnArgument | None = None,
        seed: int = 0,
        disp: int | None = None,
    ) -> ResultT:
        """Fit a lasso, ridge or elastic net, as glmnet defines them, for a generalized linear model or OLS.

        Parameters
        ----------
        strength : "cv", "cv_1se" or float
            The best in cross-validation, the strongest within one standard error of it, or a value.
        l1_ratio : float
            1 is the lasso, and 0 ridge.
        folds, groups, seed
            As for `cross_validate`.
        disp : int, optional
            As for `fit`.

        Returns
        -------
        Results
            With `strength`, `path` and `cv`, and no p-values or intervals.

        Examples
        --------
        >>> import logitstat as ls
        >>> res = ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit_penalized(0.2)
        >>> float(res.params["Amount"])
        0.0
        """
        with enter_call_context("Fitting", disp):
            dataset = self._read_dataset(folds, groups)
            if isinstance(strength, str) and strength in TUNING_RULES:
                dataset = require_in_memory(dataset, "Cross-validation")
                dataset, splitter = prepare_folds(dataset, folds, groups, seed)
                splitter = splitter.prepare_for_resampling(dataset)
                return self._apply_estimator(TunedElasticNet(strength, l1_ratio, splitter), dataset)
            if groups is not None:
                raise DataError("groups= defines the folds, so it requires strength='cv' or 'cv_1se'.")
            return self._apply_estimator(ElasticNet(cast("float", strength), l1_ratio), dataset)

    def select(
        self,
        criterion: Literal["aic", "bic", "p_value"] = "aic",
        direction: Literal["both", "backward", "forward"] = "both",
        keep: Sequence[str] = (),
        disp: int | None = None,
        *,
        entry_alpha: float = 0.05,
        removal_alpha: float = 0.05,
        coefficient_signs: CoefficientSigns = None,
    ) -> ResultT:
        """Choose among the formula's terms stepwise, on the rows that are complete for all of them.

        Parameters
        ----------
        criterion : {"aic", "bic", "p_value"}
            "p_value" uses each term's Wald test, with the model's own standard errors.
        direction : {"both", "backward", "forward"}
            "forward" starts from the terms to keep, and the others from the full formula.
        keep : list of str
            Terms that are never removed.
        disp : int, optional
            As for `fit`.
        entry_alpha, removal_alpha : float
            For "p_value": a term enters below the first, and is removed above the second.
        coefficient_signs : dict or int, optional
            For "p_value": the required sign, 1 or -1, of some terms or of all. A term with the other sign
            is removed.

        Returns
        -------
        Results
            Of the chosen model, with its `steps`.

        Examples
        --------
        >>> import logitstat as ls
        >>> ls.Logit("TF ~ FICO + Amount + Purpose", ls.datasets.load("loans")).select("bic").model.formula
        'TF ~ FICO + Amount'
        """
        if self._info.has_random_effects:
            raise DataError(
                "select() does not support random effects. Compare models with anova() or lr_test()."
            )
        with enter_call_context("Selecting", disp):
            validate_choice("criterion=", criterion, ["aic", "bic", "p_value"])
            dataset, terms = self._read_dataset(), tuple(ensure_list(keep))
            if criterion == "p_value":
                estimator = build_estimator(self._info, "irls")
                covariance = build_covariance_estimator(self._info, estimator, dataset, None)
                signs = copy.copy(coefficient_signs)
                selection = PValueSelection(direction, terms, entry_alpha, removal_alpha, signs, covariance)
                return self._apply_estimator(selection, dataset)
            if (entry_alpha, removal_alpha) != (0.05, 0.05) or coefficient_signs is not None:
                raise DataError(
                    "entry_alpha=, removal_alpha= and coefficient_signs= require criterion='p_value'."
                )
            return self._apply_estimator(Stepwise(criterion, direction, terms), dataset)

    def cross_validate(
        self,
        folds: int | ColumnArgument = 10,
        groups: ColumnArgument | None = None,
        seed: int = 0,
        threshold: float = 0.5,
        method: FitMethod | None = None,
        disp: int | None = None,
    ) -> Evaluation:
        """Evaluate out-of-fold predictions.

        Knots, means and levels are learned inside each fold. On the model of a result, each fold also
        repeats the estimator, term selection or penalty tuning that produced the result.

        Parameters
        ----------
        folds : int, or each row's fold
            The folds are stratified by the outcome.
        groups : str, Series or array, optional
            Rows that must share a fold, such as one patient's. By default, the clusters.
            Matched sets always share a fold.
        seed : int
        threshold : float
            As for `evaluate`.
        method, disp
            As for `fit`.

        Examples
        --------
        >>> import logitstat as ls
        >>> round(ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).cross_validate(5).auc, 2)
        0.94
        """
        with enter_call_context("Cross-validating", disp):
            estimator, dataset = self._origin or (None, self._read_dataset(folds, groups))
            if method is not None or estimator is None:
                final_estimator = build_estimator(self._info, method or "irls")
                estimator = (
                    replace(estimator, final_estimator=final_estimator)
                    if isinstance(estimator, Stepwise | PValueSelection)
                    else final_estimator
                )
            dataset = require_in_memory(dataset, "Cross-validation").drop_row_labels("folds")
            dataset, splitter = prepare_folds(dataset, folds, groups, seed)
            design, frame, predictions, notes, clusters, survey = predict_out_of_fold(
                FitProcedure(self._info, estimator), dataset, splitter
            )
            family = self._info.build_family(design)
            observations = read_observations(design, frame, notes, clusters, survey=survey)
            return evaluate_predictions(design, family, observations, predictions, threshold)


def list_column_names(argument: object) -> frozenset[str]:
    """Return the columns that a keyword names: one, or two for two-way clustering."""
    items = argument if isinstance(argument, list | tuple) and len(argument) <= 2 else [argument]
    return frozenset(item for item in items if isinstance(item, str))
