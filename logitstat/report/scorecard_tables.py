"""The layout of a scorecard's points and bins."""

from collections import Counter

import pandas as pd

from logitstat.estimation.estimate import Estimate
from logitstat.estimation.scorecard_info import ScorecardInfo, ScoreScale
from logitstat.report.grid import Grid
from logitstat.report.heading import format_outcome_line
from logitstat.report.table import Table
from logitstat.scorecard.bin_tables import tabulate_call
from logitstat.scorecard.points import PointsTable
from logitstat.utils.formatting import (
    format_count,
    format_fixed,
    format_percent,
    format_value,
    format_weighted_count,
)

NEUTRAL_LABEL = "Any other value"


def format_scale(scale: ScoreScale) -> str:
    return (
        f"A score of {format_value(scale.base_score)} corresponds to non-event odds of "
        f"{format_value(scale.base_odds)} to 1, and the odds double every "
        f"{format_value(scale.points_to_double_odds)} points."
    )


def tabulate_points(estimate: Estimate, table: PointsTable, info: ScorecardInfo) -> Table:
    decimals = 0 if info.scale.round_points else 1
    frames, rows = [], []
    indented_rows: set[int] = set()
    for item in table.characteristics:
        frame = tabulate_call(table.design, item.call, None)[["bin", "count", "share", "event_rate", "woe"]]
        frame = frame.assign(points=item.points[frame.index])
        frame.insert(0, "variable", item.name)
        frames.append(frame)
        rows.append([item.name, *[""] * 5])
        indented_rows.update(range(len(rows), len(rows) + len(frame) + 1))
        rows += [
            [
                row["bin"],
                format_weighted_count(row["count"]),
                format_percent(row["share"]),
                format_percent(row["event_rate"]),
                format_fixed(row["woe"], 3),
                format_fixed(row["points"], decimals),
            ]
            for row in frame.to_dict("records")
        ]
        rows.append([NEUTRAL_LABEL, "", "", "", "", format_fixed(item.points[-1], decimals)])
    notes = [
        "The score is the sum of the points. WoE is ln(share of non-events / share of events).",
        f"'{NEUTRAL_LABEL}' is a level or a missing value that the development sample did not contain.",
    ]
    if estimate.population_event_rate is not None:
        notes.append(
            f"The points assume an event rate of {format_percent(estimate.population_event_rate)}; "
            "the event rates are the sample's."
        )
    if reason_counts := Counter(item.reason.partition(",")[0] for item in info.excluded):
        counts = "; ".join(
            f"{reason[0].lower()}{reason[1:]}: {count}" for reason, count in reason_counts.items()
        )
        notes.append(f"{format_count(len(info.excluded), 'candidate')} excluded ({counts}).")
    grid = Grid(
        ["Bin", "Count", "Share", "Event rate", "WoE", "Points"], rows, "lrrrrr", indented=indented_rows
    )
    headings = [format_outcome_line(estimate), format_scale(info.scale)]
    return Table("Scorecard", [grid], pd.concat(frames, ignore_index=True), headings, notes)
