"""The performance section of a report: on validation data, or corrected for optimism."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

import pandas as pd
lazy from matplotlib.axes import Axes

from logitstat.errors import ConvergenceError, DataError
from logitstat.report.document import Block, create_report_axes, render_picture
from logitstat.report.grid import Grid
from logitstat.report.table import Table
from logitstat.results.evaluation.base import MEASURE_TITLES, Evaluation
from logitstat.results.evaluation.binary import BinaryEvaluation
from logitstat.results.optimism import CROSS_VALIDATION_ADVICE
from logitstat.results.scoring import TRAINING_ROWS_NOTE
from logitstat.utils.formatting import format_count, format_fixed
from logitstat.utils.typing import TableData

REDUNDANT_MEASURES = ["gini", "recalibration_intercept"]
REPORT_MEASURE_TITLES = MEASURE_TITLES | {"auc": "C-statistic (AUC)"}
APPARENT_CAVEAT = "Performance was measured on the rows used to fit the model, so it is optimistic."
INTERNAL_CAVEAT = "This is internal validation; the model was not tested on other data."


class SupportsValidation(Protocol):
    def evaluate(self, data: TableData | None = None) -> Evaluation: ...

    def validate_bootstrap(self, resample_count: int, seed: int) -> pd.DataFrame: ...


class Performance(NamedTuple):
    methods: str
    blocks: list[Block]


def assess_performance(
    result: SupportsValidation,
    validation_data: TableData | None,
    resample_count: int,
    seed: int,
    alpha: float,
    event: str,
) -> Performance:
    """An error in `validation_data` is raised. A measure that the model lacks is replaced by the reason."""
    if validation_data is not None:
        evaluation = _prepare_evaluation(result.evaluate(validation_data), event)
        rows = format_count(evaluation.nobs, "row")
        blocks = [_tabulate_measures(evaluation, alpha, "Performance on the validation data")]
        methods = f"Predictive performance was measured on {rows} of validation data."
        return Performance(methods, [*blocks, *_draw_pictures(evaluation, is_apparent=False)])
    try:
        evaluation = _prepare_evaluation(result.evaluate(), event)
    except DataError:
        return Performance("", ["Performance was not measured: this fit requires validation data for it."])
    pictures, frame = list(_draw_pictures(evaluation, is_apparent=True)), None
    if resample_count:
        with suppress(DataError, ConvergenceError):  # some designs cannot be resampled
            frame = result.validate_bootstrap(resample_count, seed)
    if frame is None:
        table = _tabulate_measures(evaluation, alpha, "Apparent performance")
        return Performance("Predictive performance was not validated.", [APPARENT_CAVEAT, table, *pictures])
    methods = (
        "Predictive performance was corrected for optimism by Harrell's method, with "
        f"{format_count(resample_count, 'bootstrap resample')} that each repeated the fitting procedure."
    )
    return Performance(methods, [INTERNAL_CAVEAT, _tabulate_optimism(frame), *pictures])


def _prepare_evaluation(evaluation: Evaluation, event: str) -> Evaluation:
    """Apply the report's event label, and remove the training-rows note that its caveat replaces."""
    evaluation.notes = [note for note in evaluation.notes if note != TRAINING_ROWS_NOTE]
    if isinstance(evaluation, BinaryEvaluation):
        evaluation.event_description = event
    return evaluation


def _draw_pictures(evaluation: Evaluation, is_apparent: bool) -> Iterator[Block]:
    if not isinstance(evaluation, BinaryEvaluation):
        return

    def draw_calibration() -> Axes:
        try:
            return evaluation.plot.calibration(ax=create_report_axes(), smooth=True)
        except DataError:  # constant or separating predictions have no smooth curve
            return evaluation.plot.calibration(ax=create_report_axes())

    if is_apparent:
        yield render_picture(draw_calibration, "Apparent calibration, on the rows used to fit the model.")
        return
    yield render_picture(draw_calibration, "Calibration on the validation data.")
    yield render_picture(
        lambda: evaluation.plot.decision_curve(ax=create_report_axes()),
        "Decision curve on the validation data.",
    )


def _tabulate_measures(evaluation: Evaluation, alpha: float, title: str) -> Table:
    is_binary = isinstance(evaluation, BinaryEvaluation)
    table = evaluation.tabulate_metrics(alpha) if is_binary else evaluation.summary()
    return replace(table, title=f"{title} ({format_count(evaluation.nobs, 'row')})")


def _tabulate_optimism(frame: pd.DataFrame) -> Table:
    values = frame.drop(REDUNDANT_MEASURES, errors="ignore")[["apparent", "optimism", "corrected"]]
    rows = [
        [REPORT_MEASURE_TITLES.get(name, name), *(format_fixed(value, 3) for value in row)]
        for name, *row in values.itertuples()
    ]
    notes = ["The corrected value is the apparent value minus the optimism."]
    for note in frame.attrs["notes"]:  # a note on some measures starts with their keys
        note = note.removesuffix(CROSS_VALIDATION_ADVICE).rstrip()
        keys, separator, text = note.partition(": ")
        titles = [
            REPORT_MEASURE_TITLES[key]
            for key in keys.split(", ")
            if key in values.index and key in REPORT_MEASURE_TITLES
        ]
        notes.append(f"{'; '.join(titles)}: {text}" if separator and titles else note)
    grid = Grid(["Measure", "Apparent", "Optimism", "Corrected"], rows, "lrrr")
    return Table("Predictive performance, corrected for optimism", [grid], frame, notes=notes)
