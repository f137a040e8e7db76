"""The working correlation of a GEE fit, as a table."""

import pandas as pd

from logitstat.errors import UnavailableMeasureError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import GEEInfo
from logitstat.solvers.working_correlation import WORKING_CORRELATIONS


def require_gee(estimate: Estimate, task: str) -> GEEInfo:
    if estimate.gee is None:
        raise UnavailableMeasureError(f"{task} requires a result of fit(method='gee').")
    return estimate.gee


def tabulate_working_correlation(estimate: Estimate) -> pd.DataFrame:
    gee = require_gee(estimate, "working_correlation")
    matrix = WORKING_CORRELATIONS[gee.correlation].build_matrix(gee.parameters, len(gee.labels))
    return pd.DataFrame(matrix, list(gee.labels), list(gee.labels))
