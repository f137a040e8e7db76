"""Write a saved model of each kind in the current format, with the values that it must give when loaded.

    python tests/saved/write_fixtures.py [NAME ...]

Without names, it writes every fixture. The fixtures of a released format version must never change.
The data is simulated.
"""

import json
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import logitstat as ls
from logitstat.serialization.model_file import FORMAT_VERSION

SAVED_DIRECTORY = Path(__file__).parent
NEW_ROW_COUNT = 12

# The expressions whose values are recorded, if the result supports them. `rows` is new data.
RESULT_CALLS = (
    *("predict(rows)", "predict(rows, 'linear')", "predict_interval(rows[:3])", "classify(rows)"),
    *("summary().to_frame()", "compute_ratios(per='sd')", "anova(test='wald')"),
    *("nobs", "df_model", "df_resid", "llf", "llnull", "deviance", "aic", "cov_type", "notes"),
    *("aliased", "separated", "strength", "path[::20]", "cv[::20]", "steps", "missing_information"),
    *("variance_components", "random_effects['cl']", "working_correlation[:2]", "qic", "get_bin_table('x')"),
)
CALLS_WITHOUT_EFFECTS = (
    "predict(rows, random_effects='marginal')",
    "summary().to_frame()",
    "variance_components",
)
SCORECARD_CALLS = (
    *("predict(rows)", "predict_points(rows)", "get_reason_codes(rows, 2)", "compute_stability(rows)"),
    *("tabulate_points().to_frame()", "excluded", "result.summary().to_frame()", "result.notes"),
)


def double_values(values):
    return 2 * values


USER_FUNCTIONS = {"double_values": double_values}


def build_data():
    """Add columns of every type to the simulated file. Recorded values depend on every existing column."""
    data = pd.read_csv(SAVED_DIRECTORY.parent / "cases" / "ordinary.csv")
    rows = data.index.to_series()
    data = data.assign(
        clustered=data.x / 2 + (1 + data.z / 2) * np.sin(data.cl) + (data.fico - 700) / 30 > 0,
        threshold=data.x + data.z > 0,
        low=data.y.where(rows % 2 == 0, 0).map({0: "no", 1: "yes"}),
        rare=(data.y == 1) & (rows % 11 == 0),
        visit=rows % 10,
        stratum=data.cl // 5,
        trial_count=3,
        incomplete=data.z.mask(rows % 6 == 1),
        rank=pd.Categorical(data.os, ["low", "mid", "high", "top"], ordered=True),
        date=pd.to_datetime(data.ts, unit="s"),
        dose=data.w / 5,
        code=10**17 + data.o,
        single=data.z.astype("float32"),
        text=data.amt.astype(str),
        **{f"replicate{index}": data.w * (data.cl != index) * 20 / 19 for index in range(20)},
    )
    data.attrs["column_names_to_labels"] = {"x": "Exposure"}
    return data


def list_fits(data):
    """Return a function that fits each fixture, by name."""
    terms, selected = "x + grp", "y ~ x * z + grp + age"
    clustered = ls.Logit(f"clustered ~ {terms}", data, clusters="cl")
    survey = ls.SurveyDesign("w", "stratum", "cl")
    replicates = ls.SurveyDesign(
        "w", replicate_weights=list(data.filter(like="replicate")), replicate_method="jk1"
    )
    imputations = ls.impute_missing(
        data[["y", "clustered", "fico", "x", "incomplete", "cl"]], None, 3, 2, "cl"
    )

    def make_fit(formula, model=ls.Logit, source=data, fit=frozendict(), **keywords):
        return lambda: model(formula, source, variables=USER_FUNCTIONS, **keywords).fit(**fit)

    return {
        # Models and links
        "logit": make_fit(f"y ~ {terms}", reference={"grp": "west"}),
        "trials": make_fit(f"o ~ {terms}", trials="trial_count", freq_weights="w", offset="off"),
        "probit": make_fit(f"y ~ {terms}", ls.Probit),
        "cloglog": make_fit(f"low ~ {terms}", ls.Binomial, link="cloglog", event="yes"),
        "log": make_fit(f"low ~ {terms}", ls.Binomial, link="log", event="yes"),
        "identity_boundary": make_fit("clustered ~ x + fico", ls.Binomial, link="identity"),
        "poisson_rate": make_fit(f"o ~ {terms}", ls.Poisson, offset="np.log(w)"),
        "poisson_binary": make_fit(f"y ~ {terms}", ls.Poisson),
        "multinomial": make_fit(f"os ~ {terms}", ls.MNLogit, base="mid"),
        "ordinal": make_fit(f"rank ~ {terms}", ls.OrderedLogit),
        "conditional": make_fit(f"y ~ {terms}", ls.ConditionalLogit, groups="cl"),
        "linear": make_fit("fico ~ x * grp", ls.OLS, fit={"cov_type": "HC3"}),
        "arrays": lambda: ls.Logit(data.y, data[["x", "z"]]).fit(),
        # Estimators
        "firth": make_fit("y ~ x + rare", fit={"method": "firth"}),
        "lasso": lambda: ls.Logit("y ~ x + z", data, clusters="cl").fit_penalized("cv_1se", folds=5),
        "elastic_net": lambda: ls.OLS("fico ~ x + z", data).fit_penalized(0.1, l1_ratio=0.5),
        "selected_aic": lambda: ls.Logit(selected, data).select(),
        "selected_p_value": lambda: ls.Logit(selected, data).select("p_value"),
        "mixed_intercept": make_fit("clustered ~ x + (1 | cl)"),
        "mixed_slope": make_fit("clustered ~ x + z + (1 + z | cl)", ls.Probit),
        "mixed_crossed": make_fit("clustered ~ x + (1 | cl) + (1 | visit)", ls.Binomial, link="cloglog"),
        "mixed_without_effects": make_fit("o ~ x + (1 + x || stratum/cl)", ls.Poisson),
        "gee_independence": lambda: clustered.fit("gee", correlation="independence"),
        "gee_exchangeable": lambda: clustered.fit("gee"),
        "gee_ar1": lambda: clustered.fit("gee", correlation="ar1", time="visit"),
        "gee_unstructured": make_fit(
            "clustered ~ x",
            source=data.assign(cl=data.index // 4, visit=data.index % 4),
            fit={"method": "gee", "correlation": "unstructured", "time": "visit"},
            clusters="cl",
        ),
        # Covariances
        "clustered": clustered.fit,
        "cluster_jackknife": lambda: clustered.fit(cov_type="CR3"),
        "two_way": make_fit(f"clustered ~ {terms}", clusters=["cl", "visit"]),
        "sampling_weights": make_fit(f"y ~ {terms}", sampling_weights="w"),
        "survey": make_fit(f"y ~ {terms}", survey=survey, subpopulation="age > 30"),
        "survey_replicates": make_fit(f"y ~ {terms}", survey=replicates),
        # Transforms, codings and column types
        "splines": make_fit("y ~ bs(x, df=4) + ns(z, df=2) + rcs(age, 3) + cr(fico, df=3)"),
        "smooths": make_fit("fico ~ cc(off, df=3) + te(cr(x, df=3), cr(z, df=3))", ls.OLS),
        "transforms": make_fit(
            "y ~ center(x) + standardize(fico) + scale(off) + poly(age, 2) + impute_median(incomplete)"
            " + clip_quantiles(amt, 0.05, 0.95)"
        ),
        "expressions": make_fit(
            "y ~ np.log(amt) + I(z > 0.5) + pd.cut(age, [0, 40, np.inf]) + double_values(x)"
            " + grp.isin(['east']) + I(fico // 50)"
        ),
        "codings": make_fit("y ~ C(grp, Sum) + C(w, Helmert) + C(stratum, Diff) + C(o, Poly)"),
        "column_types": make_fit(
            "fico ~ rank + C(dose) + rare + single + date.dt.month + pd.to_numeric(text)", ls.OLS
        ),
        "large_levels": make_fit("y ~ C(code) + incomplete"),
        "weight_of_evidence": make_fit(
            "y ~ encode_woe(x) + encode_woe(grp) + encode_woe(age, special_values=[40])"
        ),
        # Pooled fits
        "pooled": make_fit("y ~ x + incomplete", source=imputations),
        "pooled_linear": make_fit("fico ~ x + incomplete", ls.OLS, imputations),
        "pooled_firth": make_fit("y ~ x + incomplete", source=imputations, fit={"method": "firth"}),
        "pooled_mixed": make_fit("clustered ~ x + incomplete + (1 | cl)", source=imputations),
        "pooled_gee": make_fit(
            "clustered ~ incomplete", source=imputations, fit={"method": "gee"}, clusters="cl"
        ),
        # Scorecards
        "adjusted_intercept": lambda: ls.Logit(f"y ~ {terms}", data).fit().adjust_intercept(0.05),
        "scorecard": lambda: ls.fit_scorecard(
            "y ~ x + incomplete + grp + visit", data, min_iv=0.15, population_event_rate=0.05
        ),
        "scorecard_rounded": lambda: (
            ls.Logit("y ~ encode_woe(x) + grp", data).fit().build_scorecard(round_points=True)
        ),
        # Aliasing and separation
        "aliased": make_fit("y ~ x + I(2 * x) + grp"),
        "separated_level": make_fit("y ~ x + rare"),
        "separated_cone": make_fit("threshold ~ x + z"),
        "separated_wide": make_fit("threshold ~ x + z + age + off + w"),
    }


def tabulate_call(result, call, data):
    """Return the value of `result.<call>` as lists by column. Labels, including the index, are text."""
    value = eval(f"result.{call}", {"result": result, "rows": data[:NEW_ROW_COUNT]})
    frame = pd.DataFrame(value if isinstance(value, pd.Series | pd.DataFrame | list) else [value])
    columns = {"index": list(map(str, frame.index))}
    for name, column in frame.items():
        columns[str(name)] = (
            column.astype(float).tolist() if column.dtype.kind in "if" else list(map(str, column))
        )
    return columns


def write_fixture(name, result, data, directory):
    """The values come from the fitted result, so that a value that `save` loses fails the test."""
    path, expected = directory / f"{name}.json", {}
    calls = SCORECARD_CALLS if isinstance(result, ls.Scorecard) else RESULT_CALLS
    if name.endswith("without_effects"):
        result.save(path)
        calls = CALLS_WITHOUT_EFFECTS
    elif "mixed" in name:
        result.save(path, include_random_effects=True)
    else:
        result.save(path)
    if name == "separated_wide":  # saving it adds a note, and omits constraints
        result = ls.load(path)
    for call in calls:
        with suppress(ls.LogitstatError, AttributeError):
            expected[call] = tabulate_call(result, call, data)
    (directory / "expected" / path.name).write_text(f"{json.dumps(expected)}\n", encoding="utf-8")


def write_fixtures(names):
    warnings.simplefilter("ignore")
    data, directory = build_data(), SAVED_DIRECTORY / f"version{FORMAT_VERSION}"
    (directory / "expected").mkdir(parents=True, exist_ok=True)
    fits = list_fits(data)
    for name in names or fits:
        write_fixture(name, fits[name](), data, directory)


if __name__ == "__main__":
    write_fixtures(sys.argv[1:])
