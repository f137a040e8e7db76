"""The binned terms of a design, and their counts in the training rows or in new rows."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from logitstat.errors import DataError, UnseenValueWarning
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor, assign_bins
from logitstat.formula.optimal_binning import compute_woe
from logitstat.formula.woe_bins import Bins
from logitstat.formula.woe_calls import WoeCall, parse_woe_call
from logitstat.utils.call_stack import warn_at_caller
from logitstat.utils.formatting import format_count, format_list
from logitstat.utils.typing import Array, TableData
from logitstat.utils.validation import validate_choice
lazy from logitstat.metrics.classification import divide_counts
lazy from logitstat.scorecard.rows import read_memory_frame, read_outcome

MAX_LISTED_VARIABLES = 12


def get_variable_names(factors: Mapping[str, Factor]) -> dict[str, str]:
    """Return each factor's variable name: its only column, unless another factor reads that column too."""
    use_counts = Counter(column for factor in factors.values() for column in factor.info.columns)
    return {
        name: columns[0] if len(columns := factor.info.columns) == 1 and use_counts[columns[0]] == 1 else name
        for name, factor in factors.items()
    }


def find_woe_calls(design: Design) -> dict[str, WoeCall]:
    """Return the call of each `encode_woe` factor, by factor name."""
    calls = {name: parse_woe_call(factor.code) for name, factor in design.factors.items()}
    return {name: call for name, call in calls.items() if call is not None}


def tabulate_bins(design: Design, variable: str, data: TableData | None) -> pd.DataFrame:
    calls = find_woe_calls(design)
    if not calls:
        raise DataError(f"The model has no binned variable. Write encode_woe({variable}) in the formula.")
    variable_names = get_variable_names({name: design.factors[name] for name in calls})
    factor_names = {name: factor_name for factor_name, name in variable_names.items()}
    if variable not in calls:
        validate_choice("binned variable", variable, factor_names)
    return tabulate_call(design, calls[factor_names.get(variable, variable)], data)


def tabulate_call(design: Design, call: WoeCall, data: TableData | None) -> pd.DataFrame:
    """Return a row for each bin that has training rows or new rows, indexed by the bin's index."""
    bins = call.bins
    if data is None:
        return _tabulate_counts(bins, bins.counts, bins.counts.sum(axis=0))
    frame = read_memory_frame(design, data, "A bin table")
    indices, outcome = assign_bins(call, frame, design.functions), read_outcome(design, frame)
    bin_count = bins.unseen_index + 1
    counts = outcome.count_bins(indices, bin_count)
    sizes = np.bincount(indices, outcome.weights, bin_count).astype(float)
    table = _tabulate_counts(bins, counts if counts.any() else counts * np.nan, sizes)
    return table.assign(training_woe=bins.woe[table.index])


def _tabulate_counts(bins: Bins, counts: Array, sizes: Array) -> pd.DataFrame:
    totals = counts.sum(axis=1)
    woe, information_values = compute_woe(counts, np.where(totals > 0, totals, np.nan))
    table = pd.DataFrame(
        {
            "bin": bins.format_labels(),
            "count": sizes,
            "share": sizes / sizes.sum(),
            "nonevents": counts[0],
            "events": counts[1],
            "event_rate": divide_counts(counts[1], counts.sum(axis=0)),
            "woe": np.where(counts.any(axis=0), woe, np.nan),
            "iv": information_values,
        }
    )
    return table[(sizes > 0) | ~bins.is_empty]


def warn_empty_bins(masks: Mapping[str, Array]) -> None:
    """Report the rows that fall in a bin without training rows. `masks` is by variable."""
    if not masks:
        return
    row_count = int(np.count_nonzero(np.any(list(masks.values()), axis=0)))
    counts = (f"{name} ({np.count_nonzero(mask):,})" for name, mask in masks.items())
    warn_at_caller(
        f"{format_count(row_count, 'row')} had a level, a special value or a missing value that the training "
        f"data did not contain, in {format_list(counts, MAX_LISTED_VARIABLES, quote=False)}. Such a value "
        "gets a weight of evidence of 0.",
        UnseenValueWarning,
    )
