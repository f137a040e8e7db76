"""The model classes. Each names its registry entry and its own keywords."""

from collections.abc import Sequence
from typing import Literal, Unpack

from logitstat.errors import DataError
from logitstat.estimation import registry
from logitstat.formula.outcome import OutcomeKind
from logitstat.models.arguments import CommonKeywords
from logitstat.models.base import Model
from logitstat.results.linear import OLSResults
from logitstat.results.logistic import LogitResults, OrderedLogitResults
from logitstat.utils.typing import ColumnArgument, ColumnValues, Label, TableData
from logitstat.utils.validation import validate_choice


class Logit(Model[LogitResults]):
    """Logistic regression for a binary outcome, or for events out of trials.

    Parameters
    ----------
    formula, data, **common
        See `Model`.
    event : optional
        The outcome's value whose odds are modeled. True, 1 and yes are recognized.
    trials : str, Series or array, optional
        Each row's number of trials; the outcome then counts the events.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Logit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().params.round(4)
    Intercept   -60.8...
    FICO          0.0883
    Amount       -0.0002
    dtype: float64
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        *,
        event: Label = None,
        trials: ColumnArgument | None = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        self._read_arguments(
            registry.LOGIT,
            _get_binomial_kind(event, trials),
            formula,
            data,
            {"event": event, "trials": trials},
            common,
        )


class Binomial(Model[LogitResults]):
    """Regression of a binary outcome, or of events out of trials, with a chosen link.

    Parameters
    ----------
    formula, data, **common
        See `Model`.
    link : {"logit", "probit", "cloglog", "log", "identity"}
        The link determines the effect measure: odds ratio, none, hazard ratio, risk ratio or risk
        difference. The last two constrain every fitted probability to lie between 0 and 1.
    event, trials : optional
        As for `Logit`.

    Examples
    --------
    >>> import logitstat as ls
    >>> res = ls.Binomial("complication ~ diabetes", ls.datasets.load("study"), link="identity").fit()
    >>> res.params.round(2).tolist()
    [0.23, 0.13]
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        link: Literal["logit", "probit", "cloglog", "log", "identity"] = "logit",
        *,
        event: Label = None,
        trials: ColumnArgument | None = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        validate_choice("link=", link, registry.BINOMIAL_MODELS)
        keywords = {"event": event, "trials": trials}
        self._read_arguments(
            registry.BINOMIAL_MODELS[link], _get_binomial_kind(event, trials), formula, data, keywords, common
        )


class Probit(Binomial):
    """Probit regression: the probability of the event is the normal distribution function of x'b.

    Parameters
    ----------
    formula, data, event, trials, **common
        As for `Logit`.

    Examples
    --------
    >>> import logitstat as ls
    >>> round(float(ls.Probit("TF ~ FICO + Amount", ls.datasets.load("loans")).fit().params["FICO"]), 2)
    0.05
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        *,
        event: Label = None,
        trials: ColumnArgument | None = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        super().__init__(formula, data, "probit", event=event, trials=trials, **common)


class Poisson(Model[LogitResults]):
    """Poisson regression, for rate ratios of counts or risk ratios of a binary outcome.

    Standard errors are HC0 by default, because model-based ones are wrong for a binary outcome and for
    overdispersed counts. For a rate, pass the logarithm of the exposure as `offset`.

    Parameters
    ----------
    formula, data, **common
        See `Model`.
    event : optional
        For a binary outcome, as for `Logit`.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.Poisson("complication ~ age + diabetes", ls.datasets.load("study")).fit().cov_type
    'HC0'
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        *,
        event: Label = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        self._read_arguments(registry.POISSON, "count", formula, data, {"event": event}, common)


class MNLogit(Model[LogitResults]):
    """Multinomial logistic regression, for classes with no order.

    Parameters
    ----------
    formula, data, **common
        See `Model`.
    base : optional
        The class that the others are compared with; by default, the first.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.MNLogit("species ~ body_mass_g", ls.datasets.load("penguins")).fit().params.columns.tolist()
    ['Chinstrap', 'Gentoo']
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        *,
        base: Label = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        self._read_arguments(registry.MULTINOMIAL_LOGIT, "classes", formula, data, {"base": base}, common)


class OrderedLogit(Model[OrderedLogitResults]):
    """Proportional-odds regression, for ordered classes: logit P(Y <= j) = cut_j - x'b.

    Parameters
    ----------
    formula, data, **common
        See `Model`.
    order : list, optional
        The classes from lowest to highest. Numbers and ordered categoricals do not require it.

    Examples
    --------
    >>> import logitstat as ls
    >>> len(ls.OrderedLogit("party ~ age + income", ls.datasets.load("election")).fit().params)
    8
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        *,
        order: Sequence[Label] | None = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        self._read_arguments(registry.ORDERED_LOGIT, "ordered", formula, data, {"order": order}, common)


class ConditionalLogit(Model[LogitResults]):
    """Conditional logistic regression, for matched sets, by the exact likelihood.

    Parameters
    ----------
    formula, data, **common
        See `Model`.
    groups : str, Series or array
        Each row's matched set.
    event : optional
        As for `Logit`.

    Examples
    --------
    >>> import logitstat as ls
    >>> trips = ls.datasets.load("travel")
    >>> ls.ConditionalLogit("chosen ~ cost + wait", trips, groups="traveller").fit().params.index.tolist()
    ['cost', 'wait']
    """

    def __init__(
        self,
        formula: str | ColumnValues,
        data: TableData,
        *,
        groups: ColumnArgument,
        event: Label = None,
        **common: Unpack[CommonKeywords],
    ) -> None:
        if groups is None:
            raise DataError("ConditionalLogit requires groups=, each row's matched set.")
        self._read_arguments(
            registry.CONDITIONAL_LOGIT, "binary", formula, data, {"groups": groups, "event": event}, common
        )


class OLS(Model[OLSResults]):
    """Linear regression by least squares.

    Parameters
    ----------
    formula, data, **common
        See `Model`.

    Examples
    --------
    >>> import logitstat as ls
    >>> ls.OLS("invest ~ value + capital", ls.datasets.load("investment")).fit().params.round(2).tolist()
    [-38.41, 0.11, 0.23]
    """

    def __init__(
        self, formula: str | ColumnValues, data: TableData, **common: Unpack[CommonKeywords]
    ) -> None:
        self._read_arguments(registry.LINEAR, "number", formula, data, {}, common)


def _get_binomial_kind(event: Label, trials: ColumnArgument | None) -> OutcomeKind:
    if event is not None and trials is not None:
        raise DataError("With trials=, the outcome counts the events, so event= does not apply.")
    return "binary" if trials is None else "trials"
