"""A call of every public member of a result, as the expression that follows `result.`"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from integration.combinations import DATA
from matplotlib import pyplot as plt

import logitstat as ls

ignore_library_warnings = pytest.mark.filterwarnings(
    *(f"ignore::logitstat.{name}" for name in ls.__all__ if name.endswith("Warning"))
)

# Equivalent samples give equal values. `data` is the sample's own frame, and `new` is the same for all.
INVARIANT_CALLS = (
    *("params", "bse", "tvalues", "pvalues", "nobs", "df_model", "df_resid", "llf", "llnull", "llr"),
    *("llr_pvalue", "deviance", "null_deviance", "aic", "bic", "prsquared", "rsquared", "rsquared_adj"),
    *("fvalue", "f_pvalue", "missing_information", "strength", "path", "cv", "steps", "qic"),
    *("variance_components", "icc", "median_odds_ratio", "test_random_effects()"),
    *("summary()", "tidy()", "conf_int()", "cov_params()", "vif()", "brant()"),
    *(
        "odds_ratios()",
        "compute_ratios()",
        "contrast({'arm': 'drug'}, {'arm': 'control'}, {'sex': 'f'})",
    ),
    *("pseudo_rsquared('nagelkerke')", "pseudo_rsquared('tjur')"),
    *("predict(new)", "predict_interval(new)", "classify(new)"),
    *("t_test(hypothesis)", "wald_test(hypothesis)", "anova()"),
    *("test_nonlinearity('x')", "test_trend('grade')"),
    *("marginal_effects(['x', 'arm'])", "predict_average({'x': [0, 1]}, by='sex')"),
    *(
        "odds_ratio_table(crude=False)",
        "tabulate_effects('risk_ratio', 'arm')",
        "tabulate_effects(None, 'x')",
    ),
    *("estimate_subgroups('arm', by='sex')", "estimate_interaction('arm', 'sex')"),
    "diagnose().to_frame().drop('Durbin-Watson', errors='ignore')",  # it depends on the order of the rows
    *("evaluate()", "evaluate(data[data.is_eligible])", "cross_validate(data.site % 2)"),
    "validate_bootstrap(1).apparent",
    *("get_bin_table('x')", "build_scorecard().tabulate_points()", "adjust_intercept(0.1).tidy()"),
)
# These give text, or a value for each row or group.
OTHER_CALLS = (
    *("aliased", "separated", "notes", "converged", "iterations", "cov_type", "model.formula", "get_knots()"),
    *("interpret()", "describe_methods()", "export_sql()", "save(directory / 'model.json')"),
    *("predict()", "fittedvalues", "resid", "resid_response", "resid_pearson", "resid_dev", "influence()"),
    *("random_effects", "working_correlation"),
)
# These take 0.1 to 1 second each.
DRAWING_CALLS = (
    *("plot.forest()", "plot.effect('x')", "plot.effect('x', scale='ratio')", "plot.regions('x', 'arm')"),
    *("plot.residuals()", "plot.qq()", "plot.influence()", "plot.random_effects()", "plot.bins('x')"),
    "save_report(directory / 'report.html', resample_count=0)",
)


def get_member_name(call):
    return re.match(r"\w+", call)[0]


def evaluate_call(result, call, data=DATA):
    """Return the value of `result.<call>`, or the logitstat error that it raises. Other errors propagate."""
    hypothesis = np.eye(np.size(result.params))[1:3]
    with TemporaryDirectory() as directory:
        variables = {"data": data, "new": DATA[:40], "hypothesis": hypothesis, "directory": Path(directory)}
        try:
            if not hasattr(result, get_member_name(call)):
                return ls.LogitstatError(f"The result has no {get_member_name(call)}.")
            return eval(f"result.{call}", {"result": result, **variables})
        except ls.LogitstatError as error:
            return error
        finally:
            plt.close("all")
