"""The report of a scorecard: it gathers the statistics, which report/scorecard_report lays out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
lazy from matplotlib.axes import Axes

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.notes import build_inference_notes
from logitstat.estimation.scorecard_info import ScorecardInfo
from logitstat.frames.frame import Frame
from logitstat.inference.intercept_adjustment import compute_sample_event_rate
from logitstat.report import scorecard_report as layout
from logitstat.report.document import (
    Block,
    Document,
    Section,
    create_report_axes,
    render_picture,
    validate_document_path,
)
from logitstat.report.heading import format_event, format_outcome_note
from logitstat.report.plots.bins import draw_bins
from logitstat.report.scorecard_tables import tabulate_points
from logitstat.results.scoring import evaluate_predictions, read_new_observations, read_observations
from logitstat.scorecard.bin_tables import tabulate_call
from logitstat.scorecard.points import PointsTable
from logitstat.scorecard.rows import has_outcome, read_memory_frame
from logitstat.scorecard.stability import compute_stability
from logitstat.sources.memory import MemoryDataset
from logitstat.utils.formatting import format_count, format_list, format_percent
from logitstat.utils.typing import Array, FilePath, TableData

if TYPE_CHECKING:
    from logitstat.results.logistic import LogitResults

DEVELOPMENT, VALIDATION = "Development", "Validation"

type BinTables = dict[str, dict[str, pd.DataFrame]]
"""The bin table of each variable in each sample."""


def save_scorecard_report(
    result: LogitResults,
    table: PointsTable,
    info: ScorecardInfo,
    path: FilePath,
    validation_data: TableData | None,
    grade_edges: Sequence[float] | None,
    folds: int | None,
) -> None:
    validate_document_path(path)
    estimate, design, dataset = result._estimate, table.design, result._fitted.dataset
    frame = None if validation_data is None else read_memory_frame(design, validation_data, "save_report()")
    counts = info.score_bins.counts.sum(axis=1)
    samples = [
        layout.SamplePerformance(
            DEVELOPMENT,
            counts.sum(),
            counts[1] / counts.sum(),
            info.performance["auc"],
            info.performance["ks"],
        )
    ]
    evaluations, performance_notes = {}, []
    edges = _compute_decile_edges(info) if grade_edges is None else np.asarray(grade_edges, dtype=float)
    if isinstance(dataset, MemoryDataset):
        evaluations[DEVELOPMENT] = _evaluate_rows(estimate, table, dataset.frame, is_development=True)
    cross_validated, note = _cross_validate(result, samples[0], folds)
    performance_notes.append(note)
    grades = None
    if frame is not None and has_outcome(design, frame):
        evaluations[VALIDATION] = evaluation = _evaluate_rows(estimate, table, frame, is_development=False)
        grades = _test_grades(evaluation, edges)
        size = grades["rows"].sum()
        samples.append(
            layout.SamplePerformance(
                VALIDATION, size, evaluation.base_rate, evaluation.auc, evaluation.ks, evaluation.auc_ci()
            )
        )
        performance_notes += evaluation.notes
    elif frame is not None:
        performance_notes.append(
            f"The validation data has no {design.outcome.name}, so only its stability is assessed."
        )
    performances = [samples[0], *cross_validated, *samples[1:]]

    bin_tables: BinTables = {
        item.name: {DEVELOPMENT: tabulate_call(design, item.call, None)}
        | ({} if frame is None else {VALIDATION: tabulate_call(design, item.call, frame)})
        for item in table.characteristics
    }
    stability = None if frame is None else compute_stability(table, info.score_bins, frame, None)["psi"]
    coefficients = result.tidy()
    sections = [
        Section(
            "Summary",
            [
                *layout.summarize_findings(table, performances, grades, stability),
                *layout.describe_nonsignificant_variables(table, coefficients),
            ],
        ),
        Section(
            "Method and samples", [layout.describe_methods(estimate, info), layout.tabulate_samples(samples)]
        ),
        Section(
            "Variables",
            [
                layout.tabulate_kept_variables(table, coefficients, list(build_inference_notes(estimate))),
                *([layout.tabulate_excluded_variables(info)] if info.excluded else []),
            ],
        ),
        Section("Points", [tabulate_points(estimate, table, info)]),
        Section(
            "Discrimination",
            [layout.tabulate_discrimination(performances, performance_notes), *_draw_roc_curves(evaluations)],
        ),
        Section("Calibration", _build_calibration_blocks(estimate, evaluations, edges)),
        Section("Stability", [] if stability is None else _build_stability_blocks(stability, bin_tables)),
        Section(
            "Bins",
            [
                render_picture(
                    partial(draw_bins, None, name, tables, format_outcome_note(estimate)),
                    f"Event rate and share of rows in each bin of {name}.",
                )
                for name, tables in bin_tables.items()
            ],
        ),
    ]
    Document(f"Scorecard for {format_event(estimate)}", sections).save(path)


def _compute_intercept_shift(estimate: Estimate) -> float:
    sample_rate = compute_sample_event_rate(estimate)
    return logit(estimate.population_event_rate or sample_rate) - logit(sample_rate)


def _compute_decile_edges(info: ScorecardInfo) -> Array:
    """Return the probabilities at the edges of the score's bins, in ascending order."""
    return expit((info.scale.compute_points(0.0) - np.array(info.score_bins.edges[::-1])) / info.scale.slope)


def _evaluate_rows(estimate: Estimate, table: PointsTable, frame: Frame, is_development: bool) -> Any:
    """The development sample has its own event rate, so it is evaluated before any adjustment."""
    shift = _compute_intercept_shift(estimate) if is_development else 0.0
    log_odds = table.compute_log_odds(frame, should_warn=False) - shift
    log_probabilities = -np.logaddexp(0, [log_odds, -log_odds])
    observations = (
        read_observations(table.design, frame)
        if is_development
        else read_new_observations(replace(estimate, design=table.design), frame)
    )
    return evaluate_predictions(table.design, estimate.family, observations, log_probabilities)


def _cross_validate(
    result: LogitResults, development: layout.SamplePerformance, folds: int | None
) -> tuple[list[layout.SamplePerformance], str]:
    """Return the out-of-fold performance, if it is available, and the note on it."""
    if folds is None:
        return [], "Cross-validation was not requested."
    try:
        evaluation: Any = result.cross_validate(folds)
    except DataError as error:
        if result._fitted.dataset is not None and not (isinstance(folds, int) and folds > 1):
            raise
        return [], f"There is no cross-validation: {error}"
    performance = development._replace(name="Cross-validation", auc=evaluation.auc, ks=evaluation.ks)
    return [performance], f"Each of the {folds} folds repeats the binning and any screening and selection."


def _test_grades(evaluation: Any, edges: Array) -> pd.DataFrame:
    grades = evaluation.test_calibration(edges=edges)
    return grades[grades["rows"] > 0]


def _draw_roc_curves(evaluations: dict[str, Any]) -> list[Block]:
    def draw_curves() -> Axes:
        ax = create_report_axes()
        for name, evaluation in evaluations.items():
            ax = evaluation.plot.roc(ax, label=name)
        return ax

    return [render_picture(draw_curves, "ROC curves.")] if evaluations else []


def _build_calibration_blocks(estimate: Estimate, evaluations: dict[str, Any], edges: Array) -> list[Block]:
    blocks: list[Block] = []
    for name, evaluation in evaluations.items():
        notes, sample_edges = [], edges
        if name == DEVELOPMENT:
            notes.append("The model was fitted to these rows, so they cannot confirm its calibration.")
            sample_edges = expit(logit(edges) - _compute_intercept_shift(estimate))
        if (rate := estimate.population_event_rate) is not None:
            adjustment = f"the adjustment to a population event rate of {format_percent(rate)}"
            notes.append(
                f"The probabilities are those before {adjustment}."
                if name == DEVELOPMENT
                else f"The probabilities include {adjustment}, so the sample must represent it."
            )
        blocks.append(layout.tabulate_grades(name, _test_grades(evaluation, sample_edges), notes))
    if VALIDATION in evaluations:
        draw_calibration = partial(evaluations[VALIDATION].plot.calibration, create_report_axes())
        blocks.append(render_picture(draw_calibration, "Calibration in the validation sample, by decile."))
    return blocks


def _build_stability_blocks(stability: pd.Series, bin_tables: BinTables) -> list[Block]:
    labels = dict(zip(bin_tables, stability.index[1:], strict=True))
    information_values, unseen_counts = {}, []
    for name, tables in bin_tables.items():
        development, validation = tables[DEVELOPMENT], tables[VALIDATION]
        information_values[labels[name]] = (development["iv"].sum(), validation["iv"].sum(min_count=1))
        if count := validation["count"].drop(development.index).sum():
            unseen_counts.append(f"{name} ({format_count(count, 'row')})")
    sentence = "Every value in the validation sample falls in a bin that has development rows."
    if unseen_counts:
        names = format_list(unseen_counts, len(unseen_counts), quote=False)
        sentence = f"Values that the development sample did not contain have a WoE of 0 in {names}."
    return [layout.tabulate_stability(stability, information_values), sentence]
