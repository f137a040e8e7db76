"""The table of `screen_variables`: the discrimination of each binned variable by itself."""

import numpy as np
import pandas as pd

from logitstat.estimation.scorecard_info import ExcludedVariable
from logitstat.formula.design import Design
from logitstat.formula.woe_bins import Bins
from logitstat.metrics.ranking import compute_auc, count_scores
from logitstat.scorecard.bin_tables import find_woe_calls, get_variable_names


def compute_gini(bins: Bins) -> float:
    """Return `2 * AUC - 1` for the bins, ordered by their weight of evidence."""
    sizes = bins.counts.sum(axis=0)
    return 2 * compute_auc(count_scores(bins.counts[1], -bins.woe, trials=sizes)) - 1


def tabulate_screening(
    design: Design, excluded: list[ExcludedVariable], missing_rates: dict[str, float]
) -> pd.DataFrame:
    """Return a row for each variable, in descending order of information value."""
    rows: dict[str, tuple[float, float, float, int, str]] = {}
    variable_names = get_variable_names(design.factors)
    for name, (_, bins) in find_woe_calls(design).items():
        sizes = bins.counts.sum(axis=0)
        missing_rate, bin_count = sizes[bins.missing_index] / sizes.sum(), int(np.count_nonzero(sizes))
        rows[variable_names[name]] = bins.information_value, compute_gini(bins), missing_rate, bin_count, ""
    rows |= {item.name: (np.nan, np.nan, missing_rates[item.name], 0, item.reason) for item in excluded}
    columns = ["iv", "gini", "missing_rate", "bin_count", "exclusion_reason"]
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="variable"), columns)
    return table.sort_values("iv", ascending=False, kind="stable")
