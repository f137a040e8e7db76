"""Mixed models and GEE, with standard errors. The R peers require glmmTMB and geepack."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from answers import convert_to_array
from peers import r_adapter
from real_data import Dataset, match_label
from records import Case, ExternalTask, Task
from scipy.special import expit

import logitstat as ls

PREDICTORS = tuple(f"x{index}" for index in range(8))
ROWS_PER_GROUP = 20
GROUPS_PER_REGION = 5
CONTRACEPTION = Dataset("contraception", "contraception.csv", "use", match_label("Y"), excluded=("woman",))
VERBAL_AGGRESSION = Dataset("verbagg", "verbagg.csv", "r2", match_label("Y"), excluded=("resp", "mode"))


@lru_cache(maxsize=1)
def simulate_groups(row_count):
    """Return rows in random order, with a random intercept of standard deviation 1."""
    rng, group_count = np.random.default_rng(0), row_count // ROWS_PER_GROUP
    x, group = rng.normal(size=(row_count, len(PREDICTORS))), rng.integers(0, group_count, row_count)
    eta = -0.5 + x @ np.linspace(-0.5, 0.5, len(PREDICTORS)) + rng.normal(size=group_count)[group]
    return pd.DataFrame(x, columns=PREDICTORS).assign(group=group, y=1 * (rng.random(row_count) < expit(eta)))


def simulate_nested_groups(row_count):
    """Return groups within regions. Each level has a random intercept of standard deviation 0.7."""
    frame, rng = simulate_groups(row_count), np.random.default_rng(1)
    group, region = frame["group"], frame["group"] // GROUPS_PER_REGION
    effects = sum(rng.normal(0, 0.7, codes.max() + 1)[codes] for codes in (group, region))
    eta = frame[list(PREDICTORS)] @ np.linspace(-0.5, 0.5, len(PREDICTORS)) + effects
    return frame.assign(region=region, y=1 * (rng.random(row_count) < expit(eta)))


def load_numeric_frame(dataset, groups):
    """Return the data with group codes and indicator columns, which every peer accepts."""
    frame = dataset.load_frame()
    frame = frame.assign(**{name: pd.factorize(frame[name])[0] for name in groups})
    frame = pd.get_dummies(frame, drop_first=True, dtype=float).rename(columns=lambda name: name.rstrip("+"))
    return frame.assign(age_squared=frame["age"] ** 2) if "age" in frame else frame


def create_mixed_task(formula, quadrature_points=None, prepare=None, has_answer=True):
    def fit_model(frame):
        result = ls.Logit(formula, frame).fit(quadrature_points=quadrature_points, disp=0)
        return result.bse, result.llf

    return Task(fit_model, prepare, (lambda result: np.array(result[1])) if has_answer else None)


def create_glmmtmb_task(formula, has_answer=True):
    expression = f"as.numeric(logLik(glmmTMB({formula}, frame, binomial)))"
    return r_adapter.create_task(expression, "suppressWarnings(library(glmmTMB))", has_answer=has_answer)


def create_gpboost_task(*arguments):
    return ExternalTask("peers.gpboost_adapter", arguments)


def generate_intercept_cases():
    formula, load_frame = f"y ~ {' + '.join(PREDICTORS)} + (1 | group)", partial(simulate_groups, 100_000)
    name, quadrature = "Random intercept 100,000 x 8", create_mixed_task(formula, has_answer=False)
    peers = {"GPBoost": create_gpboost_task(PREDICTORS, ("group",))}
    yield Case(f"{name}, Laplace", 2, load_frame, create_mixed_task(formula, 1), peers)
    yield Case(f"{name}, quadrature", 1, load_frame, quadrature, peers)
    yield Case(
        f"{name}, quadrature, against R",
        40,
        load_frame,
        quadrature,
        {"glmmTMB": create_glmmtmb_task(formula)},
    )
    smaller = create_mixed_task(
        formula, prepare=lambda _: simulate_groups.__wrapped__(100_000), has_answer=False
    )
    peers = {"logitstat, 100,000 rows": smaller}
    yield Case(
        "Random intercept 1,000,000 x 8", 1 / 12, partial(simulate_groups, 1_000_000), quadrature, peers
    )


def generate_nested_cases():
    formula = f"y ~ {' + '.join(PREDICTORS)} + (1 | region) + (1 | group)"
    peers = {
        "GPBoost": create_gpboost_task(PREDICTORS, ("region", "group")),
        "glmmTMB": create_glmmtmb_task(formula),
    }
    for row_count in (4_000, 100_000):
        load_frame = partial(simulate_nested_groups, row_count)
        yield Case(f"Nested intercepts {row_count:,} x 8", 2, load_frame, create_mixed_task(formula), peers)


def generate_real_cases():
    for dataset, predictors, groups, slope in (
        (CONTRACEPTION, "age age_squared urban_Y livch_1 livch_2 livch_3", ("district",), "urban_Y"),
        (VERBAL_AGGRESSION, "Anger Gender_M btype_scold btype_shout situ_self", ("id", "item"), None),
    ):
        load_frame = partial(load_numeric_frame, dataset, groups)
        terms = [*predictors.split(), *(f"({slope or 1} | {group})" for group in groups)]
        formula = f"y ~ {' + '.join(terms)}"
        yield Case(
            dataset.name, 5, load_frame, create_mixed_task(formula), {"glmmTMB": create_glmmtmb_task(formula)}
        )
        subject = create_mixed_task(formula.replace("|", "||"))
        peers = {"GPBoost": create_gpboost_task(tuple(predictors.split()), groups, slope)}
        yield Case(f"{dataset.name}, uncorrelated effects", None, load_frame, subject, peers)


def create_gee_case():
    formula = f"y ~ {' + '.join(PREDICTORS)}"

    def fit_statsmodels(frame):
        options = {"family": sm.families.Binomial(), "cov_struct": sm.cov_struct.Exchangeable()}
        return smf.gee(formula, "group", frame, **options).fit().bse

    def fit_model(frame):
        return ls.Logit(formula, frame, clusters="group").fit(method="gee", disp=0).bse

    expression = f'sqrt(diag(vcov(geeglm({formula}, binomial, frame, id = group, corstr = "exchangeable"))))'
    peers = {
        "statsmodels": Task(fit_statsmodels, extract_answer=convert_to_array),
        "geepack": r_adapter.create_task(
            expression, "library(geepack)", lambda frame: frame.sort_values("group")
        ),
    }
    subject = Task(fit_model, extract_answer=convert_to_array)
    return Case("Exchangeable GEE 100,000 x 8", 20, partial(simulate_groups, 100_000), subject, peers)


def generate_cases():
    yield from generate_real_cases()
    yield create_gee_case()
    yield from generate_nested_cases()
    yield from generate_intercept_cases()
