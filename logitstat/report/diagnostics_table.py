"""The table that `diagnose()` returns."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from logitstat.diagnostics.check_result import CheckResult
from logitstat.diagnostics.checks import run_checks
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.hypothesis import require_standard_errors
from logitstat.report.grid import Grid
from logitstat.report.heading import format_formula, format_outcome_line
from logitstat.report.labels import Labels, get_name_label, label_coefficients
from logitstat.report.table import Table
from logitstat.utils.formatting import format_p_value, format_significant, format_weighted_count

STATUS_LABELS = frozendict(ok="OK.", warning="Warning.", absent="Not checked.")
STATISTIC_DIGITS = 3


def diagnose_model(fitted: FittedModel, time_ordered: bool = False) -> Table:
    require_standard_errors(fitted.estimate, "diagnostics")
    results = run_checks(fitted.require_fit("diagnose()"), fitted.require_dataset("diagnose()"), time_ordered)
    return build_diagnostics_table(fitted.estimate, list(results))


def build_diagnostics_table(estimate: Estimate, results: Sequence[CheckResult]) -> Table:
    records = [(item.check, item.statistic, item.p_value, item.status, item.verdict) for item in results]
    rows = [
        [name, _format_statistic(statistic), format_p_value(p_value), f"{STATUS_LABELS[status]} {verdict}"]
        for name, statistic, p_value, status, verdict in records
    ]
    grid = Grid(["Check", "Statistic", "p", "Verdict"], rows, "lrrl")
    return Table(
        f"Diagnostics: {format_formula(estimate)}",
        [grid],
        pd.DataFrame(records, columns=["check", "statistic", "p_value", "status", "verdict"]).set_index(
            "check"
        ),
        [format_outcome_line(estimate)],
        list(build_inference_notes(estimate)),
    )


def label_findings(fitted: FittedModel, results: Iterable[CheckResult], labels: Labels) -> list[CheckResult]:
    """Return `results` without their advice, and with each name in a finding replaced by its label."""
    texts = {name: get_name_label(labels, name) for name in fitted.variables}
    texts |= label_coefficients(fitted, None, {**labels, **texts})

    def label_finding(result: CheckResult) -> str:
        if not result.names:
            return result.finding
        names = "|".join(map(re.escape, sorted(result.names, key=len, reverse=True)))
        return re.sub(
            rf"(?<= )({names})(?=[,.]| =| and )", lambda match: texts.get(match[0], match[0]), result.finding
        )

    return [result._replace(finding=label_finding(result), advice="") for result in results]


def _format_statistic(statistic: float) -> str:
    if isinstance(statistic, int):
        return format_weighted_count(statistic)
    return format_significant(statistic, STATISTIC_DIGITS)
