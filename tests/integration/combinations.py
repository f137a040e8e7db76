"""The models, estimators, samples and terms that the contract combines, on simulated data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import logitstat as ls

SITE_COUNT = 20
REPLICATE_COLUMNS = [f"replicate{site}" for site in range(SITE_COUNT)]


def simulate_data(row_count=240):
    """Matched sets of 4 rows lie in sites of 12 rows, which lie in strata of 4 sites."""
    rng, rows = np.random.default_rng(3), np.arange(row_count)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=row_count),
            "z": rng.normal(size=row_count),
            "arm": rng.choice(["control", "drug"], row_count),
            "sex": rng.choice(["f", "m"], row_count),
            "grade": pd.Categorical(rng.choice(["a", "b", "c"], row_count), ordered=True),
            "weight": rng.integers(1, 5, row_count // 4)[rows // 4],
            "log_time": rng.normal(scale=0.02, size=row_count),
            "matched_set": rows // 4,
            "site": rows // 12,
            "stratum": rows // 48,
            "wave": rows // 4 % 7,
            "is_eligible": rows // 4 % 5 > 0,
            "trial_count": 3,
        }
    )
    site_effects = rng.normal(scale=0.7, size=SITE_COUNT)
    eta = 0.4 * data.x + 0.6 * (data.arm == "drug") + 0.3 * (data.sex == "m") + site_effects[data.site] - 1.4
    latent = eta + rng.logistic(size=row_count)
    is_exempt = (latent < -1.3) & (rows % 5 == 0)  # these rows have the lowest value of every outcome
    return data.assign(
        latent=latent,
        event=(latent > 0).astype(int),
        severity=np.digitize(latent, [-1.3, 0.2]),
        visit_count=rng.poisson(np.exp(eta / 2 + 0.5)) * ~is_exempt,
        success_count=rng.binomial(3, ls.sigmoid(eta)) * ~is_exempt,
        is_exempt=is_exempt,
        **{
            name: data.weight * (data.site != site) * SITE_COUNT / (SITE_COUNT - 1)
            for site, name in enumerate(REPLICATE_COLUMNS)
        },
    )


def repeat_rows(data, counts):
    """Each copy of a matched set is another set."""
    repeated = data.loc[data.index.repeat(counts)]
    copy_indices = repeated.groupby(level=0).cumcount()
    return repeated.assign(matched_set=repeated.matched_set * 10 + copy_indices).reset_index(drop=True)


def simulate_imputations(data):
    rng = np.random.default_rng(1)
    return [data.assign(z=data.z.mask(data.index % 4 == 1, rng.normal(size=len(data)))) for _ in range(3)]


DATA = simulate_data()
IMPUTATIONS = simulate_imputations(DATA)
SURVEY = ls.SurveyDesign("weight", strata="stratum", clusters="site")
REPLICATE_SURVEY = ls.SurveyDesign("weight", replicate_weights=REPLICATE_COLUMNS, replicate_method="jk1")


class Sample(NamedTuple):
    """The data of a model, with the keywords of the model and of `fit`."""

    data: Any = DATA
    keywords: Mapping = frozendict()
    fit_keywords: Mapping = frozendict()


SAMPLES = {
    "plain": Sample(),
    "frequency weights": Sample(DATA, {"freq_weights": "weight"}),
    "sampling weights": Sample(DATA, {"sampling_weights": "weight"}),
    "survey": Sample(DATA, {"survey": SURVEY}),
    "replicate weights": Sample(DATA, {"survey": REPLICATE_SURVEY}),
    "subpopulation": Sample(DATA, {"survey": SURVEY, "subpopulation": "is_eligible"}),
    "clusters": Sample(DATA, {"clusters": "site", "freq_weights": "weight"}),
    "CR3": Sample(DATA, {"clusters": "site"}, {"cov_type": "CR3"}),
    "two-way clustering": Sample(DATA, {"clusters": ["site", "wave"]}),
    "imputations": Sample(IMPUTATIONS, {"freq_weights": "weight"}),
    "identical imputations": Sample([DATA, DATA.copy()]),
    "imputed clusters": Sample([DATA, DATA.copy()], {"clusters": "site"}),
    "imputed survey": Sample([DATA, DATA.copy()], {"survey": SURVEY}),
}

# name: (constructor, outcome column). A lowercase name is a link of Binomial, or an outcome of Poisson.
MODELS = {
    "Logit": (ls.Logit, "event"),
    "logit": (partial(ls.Binomial, link="logit", trials="trial_count"), "success_count"),
    "probit": (ls.Probit, "event"),
    "cloglog": (partial(ls.Binomial, link="cloglog"), "event"),
    "log": (partial(ls.Binomial, link="log", trials="trial_count"), "success_count"),
    "identity": (partial(ls.Binomial, link="identity", trials="trial_count"), "success_count"),
    "binary": (ls.Poisson, "event"),
    "count": (partial(ls.Poisson, offset="log_time"), "visit_count"),
    "MNLogit": (ls.MNLogit, "severity"),
    "OrderedLogit": (ls.OrderedLogit, "severity"),
    "ConditionalLogit": (partial(ls.ConditionalLogit, groups="matched_set"), "event"),
    "OLS": (ls.OLS, "latent"),
}

TERMS = {
    "linear": "x + z + arm * sex + grade",
    "spline": "rcs(x, 3) + z + arm * sex + grade",
    "fixed bins": "pd.cut(x, [-9, -0.5, 0.5, 9]) + arm + sex + grade",
    "learned bins": "encode_woe(x) + arm + sex + grade",
    "separation": "x + z + arm * sex + grade + is_exempt",
}

ESTIMATORS = {
    "likelihood": lambda model, keywords: model.fit(**keywords),
    "Firth": lambda model, keywords: model.fit("firth", **keywords),
    "mixed": lambda model, keywords: model.fit(**keywords),
    "GEE": lambda model, keywords: model.fit("gee", **keywords),
    "penalty": lambda model, _: model.fit_penalized(0.01, l1_ratio=0.5),
    "AIC": lambda model, _: model.select("aic", keep=["arm", "sex"]),
    "p-value": lambda model, _: model.select("p_value", keep=["arm", "sex"]),
    "adjusted": lambda model, keywords: model.fit(**keywords).adjust_intercept(0.05),
}


@dataclass(frozen=True)
class Case:
    """One key of each table above."""

    model: str = "Logit"
    estimator: str = "likelihood"
    sample: str = "plain"
    terms: str = "spline"

    def __str__(self):
        return "-".join(vars(self).values()).replace(" ", "_")

    def fit_sample(self, sample=None, terms=None):
        """Fit `sample` and `terms`, which default to those of the case."""
        data, keywords, fit_keywords = sample or SAMPLES[self.sample]
        constructor, outcome = MODELS[self.model]
        formula = f"{outcome} ~ {terms or TERMS[self.terms]}"
        if self.estimator == "mixed":
            formula += " + (1 | site)"
        if self.estimator == "GEE" and "survey" not in keywords:
            keywords = {"clusters": "site", **keywords}
        return ESTIMATORS[self.estimator](constructor(formula, data, **keywords), fit_keywords)
